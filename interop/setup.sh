# shellcheck shell=bash
# Installs the pinned peers and puts them on PATH. Source it from the root of the checkout.
# Needs micromamba, for Node 22 and Python 3.13.

export PEERS="${PEERS:-$PWD/target/peers}"
[ -x "$PEERS/env/bin/node" ] || micromamba create -q -y -p "$PEERS/env" -c conda-forge nodejs=22 python=3.13
[ -x "$PEERS/venv/bin/python" ] || "$PEERS/env/bin/python" -m venv "$PEERS/venv"
export PATH="$PEERS/venv/bin:$PEERS/env/bin:$PATH"
pip install -q --disable-pip-version-check -r interop/requirements.txt
for folder in examples interop; do
  [ -d "$folder/node_modules" ] || npm ci --silent --prefix "$folder"
done
