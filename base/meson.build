sources += files(
  'buffer.c', 'cache.c', 'clock.c', 'counters.c', 'error.c', 'file.c', 'heap.c', 'int_map.c',
  'interrupt.c', 'log.c', 'text.c', 'thread.c', 'units.c', 'warnings.c',
)
