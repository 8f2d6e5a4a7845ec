# Turns the output of `sacctmgr -P show qos` into lines for `sacctmgr load`, since a dump has no QOS.
# Several listings, with different columns, may follow each other.
BEGIN { FS = "|" }
$1 == "Name" { split($0, keys); next }
{
  line = "QOS - '" $1 "'"
  for (i = 2; i <= NF; i++) {
    # It is shown as a time, but set in seconds.
    if (keys[i] == "GraceTime") {
      n = split("0-" $i, part, /[-:]/)
      $i = ((part[n - 3] * 24 + part[n - 2]) * 60 + part[n - 1]) * 60 + part[n]
    }
    if ($i != "") line = line ":" keys[i] "='" $i "'"
  }
  print line
}
