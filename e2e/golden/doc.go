// Package golden holds stores that released builds wrote, and checks that this
// build opens them whole: it shows what they showed, refuses whom they refused,
// and takes every waiting run and pending delivery to its end.
//
//	go test ./e2e/golden                          # check every store
//	make golden BINARY=path/to/wophost RELEASE=v2 # add a release's stores
//
// A store under testdata is never written again. If a test here fails, the
// change would break someone's upgrade: mend the change, not the store. To cover
// a new kind of stored state, add a scenario; stores that predate it skip it.
package golden
