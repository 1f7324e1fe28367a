// Package journal is the stored form of a run: its facts, and the lines that hold them.
//
// A run is a list of facts. Most are the protocol's events. The rest are private
// and sealed, such as a timer's deadline or a vote that decided nothing; an event
// may have a private part too. Each commit stores its facts as one row of lines:
//
//	time <TAB> kind <TAB> node <TAB> event's JSON <TAB> sealed private JSON
//
// Users' JSON of 1 KiB or more is stored once in a log, on a line of the kind ".value"
// before the first fact that holds it. Facts have its name in its place, also inside JSON
// that wraps it. A value that no event has shown is sealed. A Writer takes values out, and
// a Reader puts them back byte for byte; neither parses a value that it has seen before.
//
// Runs wait for days across upgrades, so what was once written must always be read
// the same way:
//
//   - Never rename, retype or remove a member or a kind. Add new ones with omitzero.
//   - Private JSON is read strictly. A member that is not understood may be a
//     restriction, so it is an error, never ignored.
//   - Raise Format in the first release that writes anything new. Each row starts
//     with a line that gives its format, and a host refuses a run with a later one.
//     Format 1 has no such line, and its hosts refuse the line as an unknown kind.
//   - Facts name edges by index, and readiness is derived from them again at each
//     load. So the numbering of edges, which of them close cycles, and the trigger
//     rules are part of the format too.
//
// The tests compare these types with testdata/schema.txt.
package journal
