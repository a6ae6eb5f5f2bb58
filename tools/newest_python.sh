#!/usr/bin/env bash
# Print the path of the newest Python on PATH or under pyenv that can make a virtual environment.
set -u
{
  compgen -c python3. | grep -E '^python3\.[0-9]+$'
  if command -v pyenv >/dev/null; then ls "$(pyenv root)"/versions/3.*/bin/python; fi
  echo python3
} 2>/dev/null | while read -r python; do
  "$python" -c 'import ensurepip, sys; print("%d.%d.%d" % sys.version_info[:3], sys.executable)' 2>/dev/null
done | sort -V | tail -n 1 | cut -d ' ' -f 2-
