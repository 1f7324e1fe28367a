// Package workflow reads, checks and compiles workflow definitions. A compiled
// Workflow never changes and is shared by all its runs.
//
// # Two ways in
//
// [Parse] takes what an author wrote. It reads YAML or JSON, writes the short
// forms out, builds the workflow and refuses it for any mistake. The result's
// Document, plain JSON, is what gets stored.
//
// [Restore] takes a stored Document, on which runs may wait for years. It skips
// the reading rules and the short forms, builds the same workflow, and refuses
// nothing. What Parse would refuse today is listed in Workflow.Problems.
//
// # Adding a rule
//
// Report it, and build on as if you had not:
//
//	                      in a node type   here            new definition   stored definition
//	probably not meant    spec.Warn        report.Warn     loads            runs as before
//	a mistake (default)   spec.Problem     report.Add      refused          runs as before, marked
//	must not happen       spec.Unsafe      report.Unsafe   refused          that node or edge fails
//
// The enum and required tags, OneOf and the limits are mistakes, and on a stored
// definition they tell their caller to go on. Whatever cannot be built at all (an
// unknown key or node type, an expression that does not compile) is unsafe, so a
// key is never removed and expr.Compile never gains a rule. A rule about several
// nodes, or about an expression, goes in compiler.check. A rule about YAML goes in
// package document, and a new short form in expandShorthand.
//
// A step that is unsafe only in some runs gets a permission in its guard instead.
//
// Three rules say what is allowed and refuse the rest: unapproved.go has what may
// act without an approval, unseen.go what an action may send, and takers.go what
// an edit must reach. The author's names (words.go) can exempt a value or, where
// another does the work, a call (asides.go). slips.go, unsent.go, unread.go,
// altered.go, undoes.go, repeats.go, thresholds.go and pins.go refuse a few plain
// mistakes besides, and standins.go and records.go mark what only a run can
// judge (members.go, handed.go). withoutApproval (waivers.go) is the way out of them all.
// A new rule between a parent and its child stops new runs of a released [Format], so it raises that.
//
// The definitions in testdata/stored were written by earlier releases. Their
// test fails if one of them comes to be built differently.
//
// # Adding a key
//
// Add a field, with a doc tag, to the struct that is decoded, and run
// "go generate ./spec" to rewrite the editors' schema. An older host fails a step
// whose key it does not know. It would misread a new value of an old key, so a
// release that adds one raises [Format].
package workflow
