#!/bin/sh
# Leads the process group of one process, whose id is the first line of standard input.
# Once that input closes, it sends the group the signal $1, and kills whatever is left after at most 10 s.
trap '' HUP INT QUIT TERM
read -r process
read -r _
kill -s "$1" 0
kill -s CONT 0
tries=200
while [ "$tries" -gt 0 ] && kill -0 "$process"; do
  tries=$((tries - 1))
  sleep 0.05
done
kill -s KILL 0
