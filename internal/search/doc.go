// Package search finds runs, approvals and audit entries by their words.
//
// It is an inverted index kept in two plain tables, so it is the same on both
// engines. No request writes to it. It follows its sources, which are tables that
// only grow, from a mark that it keeps for each tenant (follow.go): in the
// background at a small share of a processor, and at once before each search.
//
// What one step reads becomes a segment, which maps terms to sorted row keys and
// is stored in pages by the term's hash (segment.go). Small segments are merged.
// A term is a keyed hash, so the index holds no text. A key may be added twice, and
// may outlive its row until Prune, so callers read the rows themselves (walk.go).
//
// A tenant's marks and its list of segments are one row, the manifest. Every
// change compares and swaps it, which is all that hosts need to agree.
package search
