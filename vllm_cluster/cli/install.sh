#!/bin/sh
# Installs this kit without a network: programs into its own folder, and the plugins where Pulumi looks.
set -eu
cd "$(dirname "$0")"
python="${PYTHON:-python3}"

if command -v sha256sum >/dev/null; then check="sha256sum"; else check="shasum -a 256"; fi
$check --quiet -c SHA256SUMS || { echo "The kit is damaged. Copy it again." >&2; exit 1; }

here=$("$python" -c 'import platform, sys; print(sys.platform, platform.machine(), sys.version_info[:2])')
if [ "$here" != "$(cat PLATFORM)" ]; then
    echo "The kit is for $(cat PLATFORM), and this is $here. Set PYTHON, or make a kit on a like machine." >&2
    exit 1
fi

"$python" -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check --no-index wheels/*.whl
plugins="${PULUMI_HOME:-$HOME/.pulumi}/plugins"
mkdir -p "$plugins"
for plugin in plugins/*; do
    [ -d "$plugins/${plugin#plugins/}" ] || cp -R "$plugin" "$plugins/"
done

echo "Installed. In each shell that uses it:"
echo "  export PATH=\"$PWD/bin:$PWD/venv/bin:\$PATH\" PULUMI_SKIP_UPDATE_CHECK=true"
