package search

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/wophost/wophost/internal/clip"
)

// These bound what one row can add to the index, and what reading it costs.
const (
	maxRowWords  = 256
	maxTextBytes = 1024
	maxWordBytes = 64
)

// Words returns the words by which a row with these texts is found. The short
// texts come first, so that a long one cannot crowd out an order number.
func Words(texts ...string) []string {
	slices.SortStableFunc(texts, func(a, b string) int { return len(a) - len(b) })
	found := make([]string, 0, 16)
	for _, text := range texts {
		for word := range split(text[:runeStart(text, maxTextBytes)]) {
			if len(found) >= maxRowWords {
				return found
			}
			found = append(found, word)
			// PO1042 is also found as 1042.
			if letters := strings.TrimRightFunc(word, unicode.IsDigit); letters != word && letters != "" && !strings.ContainsFunc(letters, unicode.IsDigit) {
				found = append(found, letters, word[len(letters):])
			}
		}
	}
	return found
}

func runeStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// split yields the runs of letters and digits, folded. In a script that is
// written without spaces, each character is a word.
func split(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(fold(text), separates) {
			if !yield(clip.Bytes(word, maxWordBytes)) {
				return
			}
		}
	}
}

func separates(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
}

// fold drops case, accents and width.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	var folded strings.Builder
	for _, r := range norm.NFKD.String(cases.Fold().String(norm.NFKD.String(text))) {
		switch {
		case r >= '\u0300' && r <= '\u036f', unicode.In(r, unicode.Variation_Selector, unicode.Cf):
		case r == 'ı': // its capital is a plain I
			folded.WriteByte('i')
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
			folded.WriteString(" " + string(r) + " ")
		default:
			folded.WriteRune(r)
		}
	}
	return folded.String()
}
