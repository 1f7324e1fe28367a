package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/limits"
)

var (
	// YAML can start with a brace too, but then hardly with a quoted key or a // comment.
	startsAsJSON  = regexp.MustCompile(`^\s*(\{\s*["/]|/[/*])`)
	trailingComma = regexp.MustCompile(`^,\s*[}\]]`)
)

// Read parses JSON or YAML, in UTF-8 or, after a byte-order mark, UTF-16. It
// returns nil if it had to report that the source is neither.
func Read(source []byte, r *Report) *Item {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil || !utf8.Valid(source) {
		r.addAt(newLines(source).locate(firstInvalidByte(source)), "the text is not UTF-8; save the file with that encoding")
		return nil
	}
	if !startsAsJSON.Match(source) {
		return readYAML(source, r)
	}
	reader := jsonReader{dec: jsontext.NewDecoder(bytes.NewReader(source)), lines: newLines(source)}
	root, err := reader.read()
	if err == nil {
		if reader.nextOffset() == len(source) {
			return root
		}
		err = errors.New("there is more after the closing brace")
	}
	offset := reader.nextOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	switch rest := source[min(offset, len(source)):]; {
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it ends too early")
	case bytes.HasPrefix(rest, []byte("/")):
		err = errors.New("JSON has no comments; remove this one, or write the file in YAML")
	case trailingComma.Match(rest):
		err = errors.New("remove the comma after the last item")
	}
	r.addAt(newLines(source).locate(offset), "not valid JSON: "+err.Error())
	return nil
}

// ReadStored reads the JSON that Item.JSON wrote. It applies none of Read's rules.
func ReadStored(stored []byte) (*Item, error) {
	return jsonReader{dec: jsontext.NewDecoder(bytes.NewReader(stored)), lines: newLines(stored), anyDepth: true}.read()
}

func firstInvalidByte(source []byte) int {
	for offset := 0; ; {
		char, size := utf8.DecodeRune(source[offset:])
		if char == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

type position struct{ line, column int }

func (r *Report) addAt(p position, message string) {
	r.Add((&Item{line: p.line, column: p.column}).At(), "%s", message)
}

// lines turns rising offsets into positions, in one pass over the source.
type lines struct {
	source []byte
	offset int
	at     position
}

func newLines(source []byte) *lines { return &lines{source: source, at: position{1, 1}} }

func (l *lines) locate(offset int) position {
	for ; l.offset < min(offset, len(l.source)); l.offset++ {
		if c := l.source[l.offset]; c == '\n' {
			l.at = position{l.at.line + 1, 1}
		} else if utf8.RuneStart(c) {
			l.at.column++
		}
	}
	return l.at
}

var errTooDeep = errors.New("values are nested more than 64 deep")

// CheckDepth reports a tree that has grown too deep for Read to read it back.
func CheckDepth(root *Item, r *Report) {
	var descend func(it *Item, depth int)
	descend = func(it *Item, depth int) {
		if depth > limits.JSONDepth && (it.kind == '{' || it.kind == '[') {
			r.Add(it.At(), "%v", errTooDeep)
			return
		}
		for _, child := range it.Children {
			descend(child, depth+1)
		}
	}
	descend(root, 1)
}

type jsonReader struct {
	dec      *jsontext.Decoder
	lines    *lines
	anyDepth bool
}

func (j jsonReader) nextOffset() int {
	offset, source, between := int(j.dec.InputOffset()), j.lines.source, " \t\r\n"
	if j.dec.StackDepth() > 0 {
		between += ",:"
	}
	for offset < len(source) && strings.IndexByte(between, source[offset]) >= 0 {
		offset++
	}
	return offset
}

func (j jsonReader) read() (*Item, error) {
	at := j.lines.locate(j.nextOffset())
	it := &Item{line: at.line, column: at.column}
	token, err := j.dec.ReadToken()
	if parent, length := j.dec.StackIndex(j.dec.StackDepth()); err == nil && parent == '{' && length%2 == 1 {
		it.Key = token.String()
		token, err = j.dec.ReadToken()
	}
	if err != nil {
		return nil, err
	}
	if it.kind = token.Kind(); it.kind != '{' && it.kind != '[' {
		it.spelling = token.String()
		return it, nil
	}
	if j.dec.StackDepth() > limits.JSONDepth && !j.anyDepth {
		return nil, errTooDeep
	}
	for next := j.dec.PeekKind(); next != '}' && next != ']'; next = j.dec.PeekKind() {
		child, err := j.read()
		if err != nil {
			return nil, err
		}
		it.Append(child)
	}
	_, err = j.dec.ReadToken()
	return it, err
}
