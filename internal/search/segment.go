package search

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/wophost/wophost/internal/store"
)

const (
	// pageBytes is about what a search reads of a segment for a rare word.
	pageBytes = 4 << 10
	// maxMergeBytes bounds a merge, and so the write that stores it.
	maxMergeBytes = 2 << 20
	// A segment is merged once those after it are this many times its size.
	mergeRatio = 3
)

// term is the keyed hash of a word. Every row has the term everyRow.
type term uint64

const everyRow term = 0

// postings are the keys of the rows that have each term.
type postings map[term][]int64

// segment describes stored postings. A term is in the page that its low bits name.
type segment struct {
	ID         int64      `json:"id"`
	Collection Collection `json:"of"`
	// Pages is a power of two. Every page is stored, even an empty one.
	Pages int64 `json:"pages"`
	Bytes int   `json:"bytes"`
	Least int64 `json:"least"`
	Most  int64 `json:"most"`
	Dates Dates `json:"dates,omitzero"`
}

func (s segment) pageOf(t term) int64 { return int64(t & term(s.Pages-1)) }

// estimate is near enough to the size as stored to choose merges and pages by.
func (p postings) estimate() (bytes int) {
	for _, keys := range p {
		bytes += 14 + 4*len(keys)
	}
	return bytes
}

// A page is a series of entries: the term in eight bytes, the length of the rest
// as a varint, and the differences between its keys as varints.
func appendEntry(page []byte, t term, differences []byte) []byte {
	page = binary.AppendUvarint(binary.LittleEndian.AppendUint64(page, uint64(t)), uint64(len(differences)))
	return append(page, differences...)
}

var errDamaged = errors.New("a page of the search index is damaged; delete the rows of search_manifests and search_pages, and it is built again")

func eachEntry(page []byte, see func(t term, differences []byte)) error {
	for len(page) > 0 {
		length, n := binary.Uvarint(page[min(8, len(page)):])
		if n <= 0 || length > uint64(len(page)-8-n) {
			return errDamaged
		}
		end := 8 + n + int(length)
		see(term(binary.LittleEndian.Uint64(page)), page[8+n:end])
		page = page[end:]
	}
	return nil
}

func decodeKeys(differences []byte) []int64 {
	keys := make([]int64, 0, len(differences)/3)
	for key := int64(0); ; {
		difference, n := binary.Uvarint(differences)
		if n <= 0 {
			return keys
		}
		key += int64(difference)
		keys, differences = append(keys, key), differences[n:]
	}
}

// store adds the postings to w as a new segment.
func (x *Index) store(w *store.Write, collection Collection, p postings, dates Dates) segment {
	rows := p[everyRow]
	s := segment{ID: x.db.NewKey(), Collection: collection, Bytes: p.estimate(), Least: rows[0], Most: rows[len(rows)-1], Dates: dates}
	s.Pages = 1 << bits.Len(uint(s.Bytes/(2*pageBytes)))
	pages := make([][]byte, s.Pages)
	var differences []byte
	for t, keys := range p {
		previous := int64(0)
		differences = differences[:0]
		for _, key := range keys {
			differences, previous = binary.AppendUvarint(differences, uint64(key-previous)), key
		}
		pages[s.pageOf(t)] = appendEntry(pages[s.pageOf(t)], t, differences)
	}
	for number, page := range pages {
		if page == nil {
			page = []byte{}
		}
		w.Exec(`INSERT INTO search_pages (segment, page, entries) VALUES ($1, $2, $3)`, s.ID, int64(number), page)
	}
	return s
}

// take adds a segment's postings to p, and its deletion to w.
func (x *Index) take(ctx context.Context, w *store.Write, s segment, p postings) error {
	w.Exec(`DELETE FROM search_pages WHERE segment = $1`, s.ID)
	// If another host has merged it meanwhile, the manifest's version refuses w.
	return x.db.Query(ctx, func(row store.Row) error {
		page, err := store.Column[[]byte](row)
		return errors.Join(err, eachEntry(page, func(t term, differences []byte) { p[t] = union(p[t], decodeKeys(differences)) }))
	}, `SELECT entries FROM search_pages WHERE segment = $1`, s.ID)
}

// add stores new postings, merged with as many of the latest segments as is due.
func (x *Index) add(ctx context.Context, w *store.Write, m *manifest, collection Collection, fresh postings, dates Dates) error {
	segments := m.of(collection)
	first, after := len(segments), fresh.estimate()
	for i, s := range slices.Backward(segments) {
		if after+s.Bytes > maxMergeBytes {
			break
		}
		if s.Bytes*mergeRatio <= after {
			first = i
		}
		after += s.Bytes
	}
	merged := fresh
	if first < len(segments) {
		merged = postings{}
		for _, s := range segments[first:] {
			if err := x.take(ctx, w, s, merged); err != nil {
				return err
			}
			dates = dates.with(s.Dates)
			m.Segments = slices.DeleteFunc(m.Segments, func(other segment) bool { return other.ID == s.ID })
		}
		for t, keys := range fresh {
			merged[t] = union(merged[t], keys)
		}
	}
	m.Segments = append(m.Segments, x.store(w, collection, merged, dates))
	return nil
}

var errMerged = errors.New("a segment of the search index is gone")

// lookUp returns the keys within a span that have any of the terms.
func (x *Index) lookUp(ctx context.Context, segments []segment, terms []term, span Span) ([]int64, error) {
	// Segments with as many pages have a term in the same one, and share a query.
	alike := map[int64][]int64{}
	for _, s := range segments {
		alike[s.Pages] = append(alike[s.Pages], s.ID)
	}
	var lists [][]int64
	for pages, ids := range alike {
		numbers := map[int64]bool{}
		for _, t := range terms {
			numbers[segment{Pages: pages}.pageOf(t)] = true
		}
		missing := len(ids) * len(numbers)
		err := x.db.Query(ctx, func(row store.Row) error {
			missing--
			page, err := store.Column[[]byte](row)
			return errors.Join(err, eachEntry(page, func(t term, differences []byte) {
				if slices.Contains(terms, t) {
					if keys := span.of(decodeKeys(differences)); len(keys) > 0 {
						lists = append(lists, keys)
					}
				}
			}))
		}, `SELECT entries FROM search_pages WHERE segment IN {keys}($1){/keys} AND page IN {keys}($2){/keys}`,
			store.KeyList(ids), store.KeyList(slices.Collect(maps.Keys(numbers))))
		if err != nil {
			return nil, err
		} else if missing > 0 {
			return nil, errMerged
		}
	}
	slices.SortFunc(lists, func(a, b []int64) int { return slices.Compare(a[:1], b[:1]) })
	total := 0
	for _, list := range lists {
		total += len(list)
	}
	keys := make([]int64, 0, total)
	for _, list := range lists {
		keys = union(keys, list)
	}
	return keys, nil
}

var allKeys = Span{Below: math.MaxInt64}
