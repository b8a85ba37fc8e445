sources += files(
  'audit.c', 'charset.c', 'collections.c', 'decode.c', 'document.c', 'fields.c', 'geo.c',
  'identity.c', 'json_text.c', 'key.c', 'layout.c', 'marks.c', 'number_text.c', 'page.c',
  'page_write.c', 'point.c', 'presets.c', 'prototype.c', 'reading.c', 'ring.c', 'row.c',
  'settings.c', 'summary.c', 'tally.c', 'timestamp.c', 'topic.c', 'type.c', 'types.c',
  'types_text.c', 'value.c', 'zone.c',
  'formats/binary.c', 'formats/cbor.c', 'formats/csv.c', 'formats/format.c', 'formats/influx.c',
  'formats/json.c', 'formats/nmea.c', 'formats/plain_json.c', 'formats/senml.c', 'formats/value.c',
  'formats/xml.c', 'formats/xml_tree.c',
  'media/file_id.c', 'media/file_row.c', 'media/inspect.c', 'media/media_type.c', 'media/part.c',
  'media/picture.c', 'media/wrapping.c',
  'packed/columns.c', 'packed/read.c', 'packed/series.c', 'packed/write.c',
)
subdir('presets')
install_data('types.schema.json', install_dir: get_option('datadir') / 'ringstore')
