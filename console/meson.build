own = [
  'index.html', 'icon.svg', 'style.css', 'address.js', 'api.js', 'dom.js', 'format.js', 'main.js',
  'tasks.js', 'parts/alert-lists.js', 'parts/chart.js', 'parts/choice.js', 'parts/dialog.js', 'parts/drag.js',
  'parts/editors.js', 'parts/exporting.js', 'parts/history.js', 'parts/latest.js',
  'parts/leafing.js', 'parts/lines.js', 'parts/listing.js', 'parts/map.js', 'parts/pictures.js',
  'parts/points.js', 'parts/range.js', 'parts/record.js', 'parts/rejects.js', 'parts/rewrites.js',
  'parts/ring.js', 'parts/rules.js', 'parts/series.js', 'parts/steps.js', 'parts/timeline.js',
  'parts/track.js', 'parts/board-editor.js', 'parts/comparison.js', 'parts/panels.js',
  'views/account.js', 'views/alerts.js', 'views/compare.js', 'views/device.js', 'views/devices.js',
  'views/fleet-map.js', 'views/gateways.js', 'views/login.js', 'views/overview.js',
  'views/boards.js', 'views/operations.js', 'views/users.js',
]
packaged = {
  'uplot.js': 'uplot/dist/uPlot.esm.js',
  'uplot.css': 'uplot/dist/uPlot.min.css',
  'uplot-licence.txt': 'uplot/LICENSE',
  'leaflet.js': 'leaflet/dist/leaflet-src.esm.js',
  'leaflet.css': 'leaflet/dist/leaflet.css',
  'leaflet-licence.txt': 'leaflet/LICENSE',
}

fs = import('fs')
wanted = get_option('console')
modules = meson.current_source_dir() / 'node_modules'
has_console = wanted.allowed() and fs.is_dir(modules / 'uplot') and fs.is_dir(modules / 'leaflet')
npm = find_program('npm', required: has_console ? false : wanted)
if wanted.allowed() and not has_console and npm.found()
  foreach name : ['package.json', 'package-lock.json']
    configure_file(input: name, output: name, copy: true)
  endforeach
  modules = meson.current_build_dir() / 'node_modules'
  has_console = run_command(
    npm, 'ci', '--prefix', meson.current_build_dir(), '--omit=dev', '--ignore-scripts',
    '--prefer-offline', '--no-audit', '--fetch-retries=1', '--fetch-timeout=30000',
    check: wanted.enabled(),
  ).returncode() == 0
endif
if wanted.auto() and not has_console
  warning('Building without the console: it needs npm and its registry, or console/node_modules.')
endif
summary('Console', has_console, bool_yn: true)

embedded = {'/api/v1/openapi.json': meson.project_source_root() / 'docs/openapi.json'}
if has_console
  foreach name : own
    embedded += {'/' + name: meson.current_source_dir() / name}
  endforeach
  foreach name, path : packaged
    embedded += {'/vendor/' + name: modules / path}
  endforeach
endif
pairs = []
inputs = ['embed.py']
foreach url, path : embedded
  pairs += url + '=' + path
  inputs += path
endforeach
sources += custom_target(
  output: 'assets.c',
  input: inputs,
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', pairs],
)
