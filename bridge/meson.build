bridge_sources = files(
  'connection.c', 'filters.c', 'report.c', 'session.c', 'subscriptions.c', 'traffic.c',
)
