check() {
  got=$(sh slug.sh "$1")
  [ "$got" = "$2" ] || { echo "FAIL: '$1' gives $got, not $2"; exit 1; }
}
check 'two words' two-words
check 'Two Words' two-words
check 'two  words' two-words
