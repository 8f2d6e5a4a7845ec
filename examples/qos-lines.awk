# Turns the output of `sacctmgr -P show qos` into lines for `sacctmgr load`, since a dump has no QOS.
BEGIN { FS = "|" }
NR == 1 { split($0, keys); next }
{
  line = "QOS - '" $1 "'"
  for (i = 2; i <= NF; i++) if ($i != "") line = line ":" keys[i] "='" $i "'"
  print line
}
