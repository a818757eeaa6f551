#!/bin/bash
zcat -f /app/logs/* |
  awk '{ sub(/\?.*/, "", $2); if ($4 * ($4 ~ /ms/ ? 1 : 1000) > 1000) slow[$2]++ }
       END { for (route in slow) print route, slow[route] }' |
  sort -k2,2nr | head -n 3 > /app/slow.txt
