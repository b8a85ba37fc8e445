cli_sources = files(
  'bridge.c', 'check.c', 'commands.c', 'init.c', 'options.c', 'status.c', 'verify.c',
  'common/bridging.c', 'common/broker.c', 'common/command.c', 'common/configuration.c',
  'common/database.c', 'common/merging.c', 'common/print_point.c', 'common/records.c',
  'common/rewriting.c', 'common/selection.c', 'common/storing.c', 'common/terminal.c',
  'doctor/bridge.c', 'doctor/brokers.c', 'doctor/config.c', 'doctor/database.c', 'doctor/doctor.c',
  'doctor/engine.c', 'doctor/findings.c', 'doctor/journal.c', 'doctor/plugin.c',
  'history/delete.c', 'history/export.c', 'history/history.c', 'history/listing.c',
  'history/query.c', 'history/remote.c',
  'import/account.c', 'import/gathering.c', 'import/import.c', 'import/importer.c',
  'import/influx_csv.c', 'import/markers.c', 'import/naming.c', 'import/renames.c',
  'import/reports.c', 'import/series.c', 'import/sorter.c', 'import/source.c', 'import/survey.c',
  'import/unpacking.c',
  'import/records/clashes.c', 'import/records/influx_rows.c', 'import/records/json_document.c',
  'import/records/json_record.c', 'import/records/line_file.c', 'import/records/lines.c',
  'import/records/message_log.c', 'import/records/xml_records.c',
  'import/table/cells.c', 'import/table/column.c', 'import/table/header.c',
  'import/table/separated.c', 'import/table/table.c', 'import/table/typing.c',
  'import/table/workbook.c', 'import/table/workbook_part.c', 'import/table/worksheet.c',
  'import/time/epoch.c', 'import/time/series.c', 'import/time/time_keys.c', 'import/time/timing.c',
  'import/time/zoning.c',
  'infer/draft.c', 'infer/infer.c', 'infer/patterns.c',
  'media/download.c', 'media/media.c', 'media/upload.c',
  'registry/alert.c', 'registry/alert_actions.c', 'registry/alert_flags.c', 'registry/apply.c',
  'registry/audit.c', 'registry/broker.c', 'registry/device.c', 'registry/device_change.c',
  'registry/feed.c', 'registry/gateway.c', 'registry/registry.c', 'registry/rings.c',
  'registry/user.c',
  'rejects/rejects.c', 'rejects/replay.c',
  'simulate/camera.c', 'simulate/fleet.c', 'simulate/simulate.c',
)
command_needs = [ringstore, dependency('libmosquitto'), dependency('libzip'), dependency('libpng')]

# The fuzz targets use these too.
commands = declare_dependency(
  link_with: static_library(
    'commands', bridge_sources, cli_sources,
    dependencies: command_needs,
  ),
  dependencies: command_needs,
)

if not get_option('fuzz')
  program = executable('ringstore', 'main.c', dependencies: commands, install: true)
endif
