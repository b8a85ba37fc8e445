project(
  'ringstore', 'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'],
)

prefix = get_option('prefix')
# Not the architecture's own folder, so that one line of mosquitto.conf is right everywhere.
plugin_folder = prefix / 'lib'
plugin_path = plugin_folder / 'mosquitto_ringstore.so'
doc_path = prefix / get_option('datadir') / 'doc/ringstore'

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DRINGSTORE_VERSION="@0@"'.format(meson.project_version()),
  '-DRINGSTORE_PLUGIN_PATH="@0@"'.format(plugin_path),
  '-DRINGSTORE_DOC_PATH="@0@"'.format(doc_path),
  compiler.get_supported_arguments(
    '-Wconversion', '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes',
    '-Wvla', '-Wno-missing-field-initializers', '-fstack-protector-strong',
  ),
  language: 'c',
)

if get_option('fuzz')
  checks = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
  add_project_arguments(checks, '-fsanitize=fuzzer-no-link', language: 'c')
  add_project_link_arguments(checks, '-fsanitize=fuzzer', language: 'c')
endif

foreach header : ['mosquitto_broker.h', 'uthash.h']
  compiler.has_header(header, required: true)
endforeach
shared_driver = dependency('libmongoc-1.0', 'mongoc2', include_type: 'system')
driver = shared_driver
# engine/mongo/driver_atomics.c says why.
if compiler.sizeof('void *') == 4 and host_machine.cpu_family() != 'x86'
  parts = [driver.partial_dependency(compile_args: true, includes: true)]
  suffix = driver.version().version_compare('<2') ? '-static-1.0' : '2'
  foreach name : ['mongoc', 'bson']
    parts += compiler.find_library(name + suffix, static: true)
  endforeach
  # Which of these the driver uses depends on how it was built.
  foreach name : ['atomic', 'mongocrypt', 'resolv', 'sasl2', 'snappy', 'ssl', 'utf8proc', 'zstd']
    parts += compiler.find_library(name, required: false)
  endforeach
  flags = ['-Wl,--exclude-libs,ALL']
  foreach owner : ['_bson', '_bson_mcommon', '_mongoc_mcommon']
    foreach operation : ['fetch_add', 'exchange']
      name = '@0@_emul_atomic_int64_@1@'.format(owner, operation)
      flags += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=driver_@1@'.format(name, operation)
    endforeach
  endforeach
  driver = declare_dependency(dependencies: parts, link_args: flags)
endif
libraries = [
  driver,
  dependency('jansson', version: '>=2.14'),
  dependency('expat'),
  dependency('libxxhash'),
  dependency('libcrypto'),
  dependency('libsodium'),
  dependency('libmicrohttpd'),
  dependency('libcurl', version: '>=7.87'),
  dependency('libcbor', include_type: 'system'),
  dependency('libprotobuf-c'),
  dependency('zlib'),
  dependency('sqlite3', version: '>=3.24'),
  compiler.find_library('csv', has_headers: 'csv.h'),
  dependency('icu-i18n'),
  dependency('icu-uc'),
  dependency('threads'),
  compiler.find_library('m'),
]

sources = []
subdir('base')
subdir('schema')
subdir('engine')
subdir('console')

root = include_directories('.')
ringstore = declare_dependency(
  link_with: static_library(
    'ringstore', sources,
    dependencies: libraries,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: root,
  dependencies: libraries,
)

subdir('bridge')
subdir('cli')
if not get_option('fuzz')
  subdir('plugin')
  subdir('packaging')
endif
subdir('tests')
