command_needs = [ringstore, dependency('libmosquitto'), dependency('libzip'), dependency('libpng')]

# The fuzz targets use these too.
commands = declare_dependency(
  link_with: static_library(
    'commands',
    files(
      'apply.c', 'bridge.c', 'broker.c', 'check.c', 'command.c', 'configuration.c', 'database.c',
      'device.c', 'doctor.c', 'export.c', 'gateway.c', 'history.c', 'import.c', 'infer.c', 'init.c',
      'listing.c', 'media.c', 'options.c', 'query.c', 'records.c', 'registry.c', 'rejects.c',
      'replay.c', 'simulate.c', 'status.c', 'terminal.c', 'user.c', 'verify.c',
      'doctor/config.c', 'doctor/database.c', 'doctor/findings.c', 'doctor/journal.c',
      'import/cells.c', 'import/column.c', 'import/dates.c', 'import/header.c', 'import/importer.c',
      'import/json_lines.c', 'import/separated.c', 'import/source.c', 'import/table.c',
      'import/timing.c', 'import/workbook.c', 'import/worksheet.c', 'import/xml_records.c',
      'infer/draft.c', 'infer/patterns.c',
      'media/check.c', 'media/download.c', 'media/upload.c',
      'print/point.c',
      'simulate/camera.c', 'simulate/fleet.c',
      'staging/files.c', 'staging/sieve.c', 'staging/staging.c', 'staging/store.c',
      'staging/stored.c',
      'subscriber/connection.c', 'subscriber/filters.c', 'subscriber/report.c',
      'subscriber/session.c', 'subscriber/subscriptions.c', 'subscriber/traffic.c',
    ),
    dependencies: command_needs,
  ),
  dependencies: command_needs,
)

if not get_option('fuzz')
  program = executable('ringstore', 'main.c', dependencies: commands, install: true)
endif
