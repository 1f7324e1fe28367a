package console

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/rawjson"
)

// change is one part of an artifact that differs. Old or New is nil where the part is missing.
type change struct {
	Name     string
	Old, New jsontext.Value
}

// changes lists the smallest parts in which two values differ. Past what a page draws, they are taken whole.
func changes(before, after jsontext.Value) []change {
	if found := compare("", before, after, 0); len(found) <= maxShownParts {
		return found
	}
	return []change{{Old: before, New: after}}
}

func compare(name string, before, after jsontext.Value, depth int) (found []change) {
	if before == nil && after == nil || before != nil && after != nil && expr.Equal(before, after) {
		return nil
	}
	olds, news := partsOf(before), partsOf(after)
	if before.Kind() != after.Kind() || len(olds) == 0 || len(news) == 0 || depth == maxShownDepth {
		return []change{{name, before, after}}
	}
	if name != "" {
		name += " › "
	}
	unmatched := make(map[string]jsontext.Value, len(olds))
	for _, part := range olds {
		unmatched[part.Name] = part.Value
	}
	for _, part := range news {
		found = append(found, compare(name+part.Name, unmatched[part.Name], part.Value, depth+1)...)
		delete(unmatched, part.Name)
	}
	for _, part := range olds {
		if unmatched[part.Name] != nil {
			found = append(found, change{Name: name + part.Name, Old: part.Value})
		}
	}
	return found
}

// partsOf numbers an array's items from 1, as a page does.
func partsOf(value jsontext.Value) []form.Member {
	parts := form.Members(value)
	for item := range rawjson.Items(value) {
		parts = append(parts, form.Member{Name: strconv.Itoa(len(parts) + 1), Value: item})
	}
	return parts
}
