#!/bin/sh
# Removes the folder $1 once standard input closes.
# That happens when the folder's owner and the watchdogs of all its processes have ended.
trap '' HUP INT TERM
read -r _
# A process that was killed a moment ago may still add a file.
for _ in 1 2 3 4 5 6 7 8 9 10; do
  rm -rf -- "$1" && exit
  sleep 0.2
done
