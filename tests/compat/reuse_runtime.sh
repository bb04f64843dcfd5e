#!/usr/bin/env bash
# usage: reuse_runtime.sh BUILD COMPILER ARGUMENT...
# A compiler launcher that spares a test project the long compiles of the runtime. A source that
# holds it is only preprocessed, which checks the project's flags and the installed headers. Its
# object is the one in BUILD, and its name is added to the file `reused`.
set -euo pipefail
build=$1
shift

source=${*: -1}
name=${source##*/src/}
case $name in
  c/managers.cpp) target=ranklap_c_library ;;
  caliper/managers.cpp) target=ranklap_caliper_library ;;
  pmpi.cpp) target=ranklap_prebuilt_pmpi ;;
  *) exec "$@" ;;
esac

"$@" -E
object=${*: -3:1} # CMake's commands end with -o OBJECT -c SOURCE.
cp "$build/CMakeFiles/$target.dir/src/$name.o" "$object"
echo "$name" >>reused
