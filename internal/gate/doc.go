// Package gate is what an interrupt asks, who may answer it and what the answers add up to.
// It reads and writes nothing: package interrupt stores gates and tells people of them.
package gate
