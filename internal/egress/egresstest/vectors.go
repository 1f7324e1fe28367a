package egresstest

import (
	_ "embed"
	"strings"
)

// The verdicts are model-labelled, from the address registries and the URL standard.
//
//go:embed vectors.tsv
var vectorTable string

// Vector is a URL and its verdict at registration under the default settings.
// Many are real addresses: judge them, never connect to them.
type Vector struct {
	URL    string
	Accept bool
}

// Vectors gives the URLs that the guard's tests judge.
func Vectors() []Vector {
	var vectors []Vector
	for _, line := range strings.Split(strings.TrimSpace(vectorTable), "\n")[1:] {
		fields := strings.Split(line, "\t")
		vectors = append(vectors, Vector{URL: fields[0], Accept: fields[1] == "accept"})
	}
	return vectors
}
