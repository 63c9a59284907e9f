#!/bin/sh
# usage: make_man_page.sh TEMPLATE MESHRUN OUTPUT
# Fills the template with the command's own help, so that the two cannot drift apart.
set -eu
template=$1 meshrun=$2 output=$3

to_roff() {
  sed "s/\\\\/\\\\e/g; s/-/\\\\-/g; s/'/\\\\(aq/g; s/\`/\\\\(ga/g; s/^\./\\\\\&./" | awk '
    NR == 1 { sub(/^usage: /, ""); print ".SS meshrun " $2; print ".B " $0; next }
    /^$/ { if (is_verbatim) print ".EE"; is_verbatim = 0; print ".PP"; next }
    /^flags:/ { has_flags = 1; next }
    /^examples:/ { print ".EX"; is_verbatim = 1; next }
    has_flags && /^  \\-/ {
      has_value = $2 ~ /^[A-Z]/ && $2 !~ /[a-z]/
      print ".TP\n" (has_value ? ".BI " $1 " \" " $2 "\"" : ".B " $1)
      $1 = ""
      if (has_value) $2 = ""
      sub(/^ +/, "")
    }
    { print }'
}

describe_commands() {
  "$meshrun" --help | sed -n '/^usage:/,/^examples:/s/^  \([a-z][a-z-]*\) .*/\1/p' |
    while read -r name; do "$meshrun" "$name" --help | to_roff; done
}

version=$("$meshrun" --version)
{
  sed "/^@COMMANDS@/,\$d; s/@VERSION@/$version/" "$template"
  describe_commands
  sed '1,/^@COMMANDS@/d' "$template"
} >"$output"
