package diagram

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// The server does not know the reader's fonts, so these widths are those of a broad one.

func nameWidth(r rune) float64 {
	switch {
	case isWide(r), strings.ContainsRune("mwMW@%", r):
		return 13.5
	case strings.ContainsRune(" .,:;!'|()-fijlrtI", r):
		return 5.6
	case unicode.IsUpper(r):
		return 10.2
	}
	return 8.8
}

func codeWidth(r rune) float64 {
	if isWide(r) {
		return 13.4
	}
	return 6.7
}

func isWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}

func measure(text string, widthOf func(rune) float64) (total float64) {
	for _, r := range text {
		total += widthOf(r)
	}
	return total
}

// wrap breaks after a space or a joining mark where it can, and within a word where it must.
func wrap(text string, room float64, widthOf func(rune) float64, lineHeight, top int) (lines []Line) {
	for rest := []rune(strings.Join(strings.Fields(text), " ")); len(rest) > 0; {
		end, lastBreak := 0, 0
		for used := 0.0; end < len(rest); end++ {
			if used += widthOf(rest[end]); used > room && rest[end] != ' ' {
				if lastBreak > 0 {
					end = lastBreak
				}
				break
			}
			if strings.ContainsRune(" -_./", rest[end]) {
				lastBreak = end + 1
			}
		}
		lines = append(lines, Line{Text: strings.TrimSpace(string(rest[:end])), Y: top + (len(lines)+1)*lineHeight})
		rest = rest[end:]
	}
	return lines
}
