package search

import (
	"fmt"
	"strings"
	"testing"
)

func TestARowHasABoundedNumberOfWordsFromTheStartOfEachText(t *testing.T) {
	var texts []string
	for i := range 2 * maxRowWords {
		texts = append(texts, fmt.Sprint(i))
	}
	if words := Words(texts...); len(words) != maxRowWords {
		t.Errorf("a row has %d words", len(words))
	}
	if words := Words("first" + strings.Repeat(" ", maxTextBytes) + "last"); fmt.Sprint(words) != "[first]" {
		t.Errorf("a long text has the words %q", words)
	}
}
