#!/bin/sh
# The tests of a drill's project, which report as JUnit XML.

# shellcheck source=/dev/null
. ./add.sh

check() {
  [ "$2" = "$3" ] && failure='' || failure='<failure/>'
  echo "<testcase classname=\"add\" name=\"$1\">$failure</testcase>"
}

{
  echo '<testsuite>'
  [ -n "$NO_CASES" ] || check sum "$(add 2 3)" 5
  [ -n "$NO_CASES" ] || check zero "$(add 2 0)" 2
  echo '</testsuite>'
} >junit.xml
! grep -q '<failure' junit.xml
