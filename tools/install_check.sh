#!/usr/bin/env bash
# Installs the last commit in fresh environments outside the checkout. It needs uv.
#
#   tools/install_check.sh routes PYTHON             the wheel, the sdist and a git URL run a study
#   tools/install_check.sh lowest PYTHON [ARGS...]   pytest, with each dependency at its floor
#   tools/install_check.sh highest PYTHON [ARGS...]  pytest, with each at its newest
set -euo pipefail

mode=${1:-} python=${2:-}
if [[ -z $python || ! $mode =~ ^(routes|lowest|highest)$ ]]; then
  sed -n '2,6s/^# \{0,1\}//p' "$0" >&2
  exit 2
fi
shift 2

repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "$repository" "$work/source"

enter() {
  mkdir "$work/$1"
  cd "$work/$1"
  uv venv --quiet --seed --python "$python"
  export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
}

# CMake looks beyond the path, so it is told to ignore the same folders.
hide_nvcc() {
  local ignored=/usr/local/cuda/bin
  while nvcc=$(command -v nvcc); do
    ignored+=";${nvcc%/*}"
    PATH=$(tr : '\n' <<<"$PATH" | grep -vxF "${nvcc%/*}" | paste -sd : -)
  done
  unset CUDA_HOME CUDA_PATH CUDACXX
  export CMAKE_ARGS="-DCMAKE_IGNORE_PATH=$ignored"
}

# Its last letter shows a noun's number.
write_task() {
  echo sentence,target,label,alternative
  for noun in key door book road song wall lamp bird ship coat farm hill; do
    for adjective in old new big; do
      echo "The $adjective $noun is here .,$noun,Sing,${noun}s"
      echo "The $adjective ${noun}s are here .,${noun}s,Plur,$noun"
    done
  done
}

# uv links the gigabytes of dependencies from its cache, and pip then installs as a user would.
study_from() {
  echo "== $1"
  enter "$1"
  uv pip install --quiet --requirements "$work/source/pyproject.toml"
  pip install --quiet --no-cache-dir "$2"
  morphstore doctor
  write_task >number.csv
  local study=(number.csv --model distilbert/distilbert-base-multilingual-cased)
  morphstore sweep "${study[@]}" --shapley sides
  morphstore shapley "${study[@]}" --shapley sides
  morphstore judge "${study[@]}"
}

if [[ $mode == routes ]]; then
  uv build --quiet --python "$python" --out-dir "$work/dist" "$work/source" # the wheel, from the sdist
  (study_from wheel "$work"/dist/*.whl)
  (study_from git "git+file://$work/source")
  hide_nvcc
  study_from sdist-without-nvcc "$work"/dist/*.tar.gz
  exit
fi

enter "$mode"
cd "$work/source"
resolution=${mode/lowest/lowest-direct}
python -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' >../build.txt
uv pip compile --quiet --no-annotate --no-header --resolution "$resolution" pyproject.toml ../build.txt \
  --extra=fasttext --extra=s3 --extra=stanza --extra=xlm --output-file ../pins.txt
xargs <../pins.txt
uv pip install --quiet --constraints ../pins.txt --requirements ../build.txt
uv pip install --quiet --constraints ../pins.txt --no-build-isolation-package morphstore --editable '.[test]'
OMP_NUM_THREADS=1 python -m pytest "$@"
