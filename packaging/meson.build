describe = executable('describe', 'describe.c', dependencies: commands)
foreach what, place : {
  'program': ['ringstore.1', get_option('mandir') / 'man1'],
  'plugin': ['mosquitto_ringstore.5', get_option('mandir') / 'man5'],
  'completion': ['ringstore', get_option('datadir') / 'bash-completion/completions'],
}
  custom_target(
    output: place[0],
    command: [describe, what],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach

# The configuration is installed as examples, so that installing again overwrites nobody's own.
paths = {
  'plugin': plugin_path,
  'program': prefix / get_option('bindir') / 'ringstore',
  'config': prefix / get_option('sysconfdir') / 'ringstore/bridge.conf',
}
foreach name, folder : {
  'ringstore.conf.example': get_option('sysconfdir') / 'mosquitto/conf.d',
  'bridge.conf.example': get_option('sysconfdir') / 'ringstore',
  'ringstore-bridge.service': 'lib/systemd/system',
}
  configure_file(input: name + '.in', output: name, configuration: paths, install_dir: folder)
endforeach

install_data('../README.md', '../CHANGELOG.md', install_dir: doc_path)
install_subdir('../docs', install_dir: doc_path)
foreach folder : ['packed', 'pages', 'rollups']
  install_data('../schema' / folder / 'FORMAT.md', install_dir: doc_path / 'schema' / folder)
endforeach
