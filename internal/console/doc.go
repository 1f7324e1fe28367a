// Package console serves the pages for people: the approval page, sign-in and
// the console. It has no rules of its own: it asks the API's document for scopes
// and request rules, calls the same service as the API, and draws the answer.
//
// To add a page, write a template and a file with its handlers and a routes
// method, and name that in routes.go. A route names the API operations that it
// stands for. A form begins with the template "csrf", and its handler calls the
// service through once, so that a double click acts once. Fields that are named
// like the API's members get the service's refusals beside them from form.Blame.
//
// A page must work without a script. One that sets Scripted or Live runs
// static/console.js, which redraws by matching ids: give an id to whatever comes
// and goes, or holds something that the reader has opened or typed.
//
// The browser tests need chromium on PATH. This saves a picture of each page
// state, at a phone's width and a desktop's:
//
//	mkdir -p /tmp/pages && WOPHOST_TEST_SCREENSHOTS=/tmp/pages go test -count=1 ./internal/console
package console
