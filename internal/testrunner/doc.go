// Package testrunner runs the tests that users write for their workflows, in files such as invoice.test.yaml.
//
// A case drives the real machine through package simulate. Requests are built and
// responses decoded by package fetch, and votes are judged by package gate. What a host
// would look up or dial is the file's own: its people and its canned responses.
//
// What has happened is written as JSON (observed.go), and an expectation is a
// pattern for that JSON (match.go), so each difference has a line in the test file.
package testrunner
