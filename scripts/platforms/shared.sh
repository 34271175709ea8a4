# What `arm` and `windows` share. It takes FOLDER off the arguments, and leaves the parts for check.py.
[ $# -gt 0 ] || { echo "usage: $0 FOLDER [PART]..." >&2; exit 2; }
mkdir -p "$1"
folder=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
host=${HOST_PYTHON:-$(scripts/install test)/bin/python}
export PYTHONPATH="$PWD"
"$host" -m scripts.platforms.record "$folder/expected.json"

# install_wheels TARGET [PIP ARGUMENTS]: jittok's dependencies, for the platform that the arguments name.
install_wheels() {
    "$host" - > "$folder/requirements.txt" <<'PYTHON'
import tomllib
for requirement in tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]:
    print(requirement.partition(";")[0])  # pip would judge a marker by the host.
PYTHON
    "$host" -m pip install --quiet --upgrade --no-compile --no-warn-conflicts --only-binary :all: \
        --requirement "$folder/requirements.txt" --target "$@"
}
