sources += files(
  'decode/availability.c', 'decode/decode.c', 'decode/fields.c', 'decode/file_payload.c',
  'decode/id_source.c', 'decode/identity.c', 'decode/inner_payload.c', 'decode/local_time.c',
  'decode/plain_json.c', 'decode/point.c', 'decode/readings.c',
  'formats/binary.c', 'formats/cbor.c', 'formats/csv.c', 'formats/grouping.c', 'formats/influx.c',
  'formats/json.c', 'formats/lpp.c', 'formats/nmea.c', 'formats/payload.c', 'formats/senml.c',
  'formats/sparkplug.c', 'formats/value.c', 'formats/xml.c', 'formats/xml_tree.c',
  'media/file_id.c', 'media/file_row.c', 'media/inspect.c', 'media/media_type.c', 'media/picture.c',
  'media/wrapping.c',
  'packed/code_table.c', 'packed/columns.c', 'packed/read.c', 'packed/series.c', 'packed/write.c',
  'pages/aggregate.c', 'pages/audit.c', 'pages/collections.c', 'pages/column_page.c',
  'pages/field_aggregate.c', 'pages/marks.c', 'pages/page.c', 'pages/page_write.c', 'pages/ring.c',
  'pages/summary.c',
  'rollups/column.c', 'rollups/folding.c', 'rollups/lanes.c', 'rollups/meter.c',
  'rollups/rollup_head.c', 'rollups/rollup_page.c', 'rollups/sample.c', 'rollups/tier_aggregate.c',
  'sparkplug/address.c', 'sparkplug/birth.c', 'sparkplug/metric_value.c', 'sparkplug/unpack.c',
  'time/dates.c', 'time/period.c', 'time/timestamp.c', 'time/tzif.c', 'time/zone.c',
  'types/counter_rules.c', 'types/device_id.c', 'types/format.c', 'types/inner.c', 'types/layout.c',
  'types/part.c', 'types/presets.c', 'types/prototype.c', 'types/shape.c', 'types/tiers.c',
  'types/topic.c', 'types/type.c', 'types/types.c', 'types/types_text.c', 'types/value.c',
  'values/charset.c', 'values/datum.c', 'values/document.c', 'values/geo.c', 'values/json_text.c',
  'values/key.c', 'values/marker.c', 'values/number_text.c', 'values/problems.c',
  'values/reading.c', 'values/row.c', 'values/selection.c', 'values/settings.c',
)
subdir('sparkplug')
subdir('types/presets')
install_data('types/types.schema.json', install_dir: get_option('datadir') / 'ringstore')
