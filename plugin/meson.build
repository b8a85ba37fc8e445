plugin = shared_module(
  'mosquitto_ringstore',
  files('broker_check.c', 'log_queue.c', 'plugin.c', 'publish.c', 'rule_watch.c', 'sys_topics.c', 'waker.c'),
  name_prefix: '',
  dependencies: ringstore,
  gnu_symbol_visibility: 'hidden',
  # The driver cannot be unloaded safely, and a thread may still be waiting inside it.
  link_args: ['-Wl,-z,nodelete'],
  install: true,
  install_dir: plugin_folder,
)
