package mail

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"sync"
	"unicode"
)

// Letter is what an email says. It goes out both as text and as HTML, and any text is safe in any field but Link.
type Letter struct {
	// Opening is the host's own sentence, which says what has happened.
	Opening string
	// Title and Quotes hold users' words. They are set apart, so that they cannot pass for the host's.
	Title  string
	Quotes []Quote
	Facts  []Fact
	// Button labels Link, which is an address that the host made.
	Button, Link string
	// Items are further matters, each with a link of its own.
	Items []Item
	// Footer is small print, a sentence each.
	Footer []string
}

// Quote is a passage by a user, under an optional label such as "Ben asks".
type Quote struct{ Label, Text string }

// Item is one entry of a list. Its Title and Note hold users' words, and its Link is an address that the host made.
type Item struct{ Title, Note, Link string }

// Fact is one row of a letter's table, such as who asks or the deadline.
type Fact struct{ Label, Value string }

// Lines splits a quote wherever any reader might show a line break.
func (q Quote) Lines() []string {
	lines := strings.FieldsFunc(q.Text, func(r rune) bool { return strings.ContainsRune("\r\n\v\f\u0085\u2028\u2029", r) })
	for i, line := range lines {
		lines[i] = oneLine(line)
	}
	return lines
}

// oneLine removes what could start a new line or reverse the text around it.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	return strings.ToValidUTF8(strings.Join(words, " "), "\uFFFD")
}

func greeting(name string) string {
	return strings.TrimSpace("Hello "+oneLine(name)) + ","
}

// text puts the link before any user's words, so that the first link in the message is always the host's.
func (l Letter) text(name string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n%s\n", greeting(name), oneLine(l.Opening))
	if l.Link != "" {
		fmt.Fprintf(&text, "\n%s:\n%s\n", oneLine(l.Button), l.Link)
	}
	for _, quote := range append([]Quote{{Text: l.Title}}, l.Quotes...) {
		if lines := quote.Lines(); len(lines) > 0 && quote.Label != "" {
			fmt.Fprintf(&text, "\n%s:\n> %s\n", oneLine(quote.Label), strings.Join(lines, "\n> "))
		} else if len(lines) > 0 {
			fmt.Fprintf(&text, "\n> %s\n", strings.Join(lines, "\n> "))
		}
	}
	if len(l.Facts) > 0 {
		text.WriteString("\n")
	}
	for _, fact := range l.Facts {
		fmt.Fprintf(&text, "%s: %s\n", oneLine(fact.Label), oneLine(fact.Value))
	}
	for _, item := range l.Items {
		fmt.Fprintf(&text, "\n> %s\n> %s\n%s\n", oneLine(item.Title), oneLine(item.Note), item.Link)
	}
	if len(l.Footer) > 0 {
		fmt.Fprintf(&text, "\n%s\n", oneLine(strings.Join(l.Footer, " ")))
	}
	return text.String()
}

//go:embed letter.html
var letterHTML string

var letterTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("letter").Funcs(template.FuncMap{"line": oneLine}).Parse(letterHTML))
})

func (l Letter) html(name string) (string, error) {
	var page strings.Builder
	err := letterTemplate().Execute(&page, struct {
		Letter
		Greeting string
	}{l, greeting(name)})
	return page.String(), err
}
