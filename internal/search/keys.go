package search

import "slices"

// A list of keys is ascending, with none twice.

// union may reuse a. It is quickest when b starts near the end of a.
func union(a, b []int64) []int64 {
	if len(b) == 0 {
		return a
	}
	overlap, _ := slices.BinarySearch(a, b[0])
	rest := slices.Clone(a[overlap:])
	a = a[:overlap]
	for len(rest) > 0 && len(b) > 0 {
		least := min(rest[0], b[0])
		if a = append(a, least); rest[0] == least {
			rest = rest[1:]
		}
		if b[0] == least {
			b = b[1:]
		}
	}
	return append(append(a, rest...), b...)
}

func intersection(a, b []int64) (both []int64) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			both, a, b = append(both, a[0]), a[1:], b[1:]
		}
	}
	return both
}

func (s Span) of(keys []int64) []int64 {
	first, _ := slices.BinarySearch(keys, s.Least)
	end, _ := slices.BinarySearch(keys, s.Below)
	return keys[first:max(first, end)]
}
