bridge_sources = files(
  'client.c', 'connection.c', 'filters.c', 'reconnect.c', 'report.c', 'session.c',
  'subscriptions.c', 'traffic.c',
)
