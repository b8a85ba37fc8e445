foreach name : ['changes', 'import', 'influxql', 'journal', 'log', 'message', 'packed', 'page', 'request', 'rollups', 'sparkplug', 'text', 'types', 'zone']
  source = 'fuzz/@0@.c'.format(name)
  if get_option('fuzz')
    executable('fuzz_' + name, source, dependencies: commands)
  else
    # Compiled all the same, so that the linters see it.
    static_library('fuzz_' + name, source, dependencies: commands, build_by_default: false)
  endif
endforeach
if get_option('fuzz')
  subdir_done()
endif

shared_module(
  'mishaps', 'preload/mishaps.c',
  dependencies: [shared_driver, dependency('jansson')],
  override_options: ['b_sanitize=none'],
)

executable('idle', 'bench/idle.c', dependencies: commands)
executable('load', 'bench/load.c', dependencies: commands)
executable('media', 'bench/media.c', dependencies: commands)
executable('paced', 'bench/paced.c', dependencies: commands)
executable('read', 'bench/read.c', dependencies: ringstore)

cmocka = dependency('cmocka', required: get_option('unit_tests'))
if cmocka.found()
  foreach name : ['alerts', 'base', 'blocks', 'decode', 'formats', 'head', 'influxql', 'journal', 'media', 'packed', 'plan', 'queue', 'rollups', 'types', 'zone']
    source = 'unit/test_@0@.c'.format(name)
    unit = executable('test_' + name, source, dependencies: [ringstore, cmocka])
    # The parsers get no more stack than musl gives a thread. Sanitizers and qemu need more.
    if (name in ['decode', 'formats', 'influxql', 'media', 'packed', 'types', 'zone']
        and get_option('b_sanitize') == 'none' and not meson.is_cross_build())
      test(name, find_program('prlimit'), args: ['--stack=131072', unit], timeout: 300)
    else
      test(name, unit, timeout: 300)
    endif
  endforeach
  test('query', executable(
    'test_query', 'unit/test_query.c',
    dependencies: [ringstore, cmocka],
    link_args: '-Wl,--wrap=mongo_find,--wrap=mongo_find_one,--wrap=mongo_exists',
  ), timeout: 300)
  test('allocation', executable(
    'test_allocation', 'unit/test_allocation.c',
    dependencies: [ringstore, cmocka],
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray',
  ))
endif
