package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	opening = "${"
	escape  = `\`
)

// Text is a string that may hold ${...}. A literal ${ is written \${.
type Text struct {
	Parts []Part
}

// Part is one piece of a Text. Exactly one field is set.
type Part struct {
	Literal string
	Program *Program
	// Secret is the NAME of a part written as exactly ${secrets.NAME}.
	Secret string
}

var secretPart = regexp.MustCompile(`^\s*secrets\.([A-Za-z_][A-Za-z0-9_-]*)\s*$`)

// CompileText compiles the expressions of a string.
func CompileText(text string) (*Text, error) {
	pieces, err := split(text)
	if err != nil {
		return nil, err
	}
	t := &Text{Parts: make([]Part, len(pieces))}
	for i, p := range pieces {
		if !p.isExpression {
			t.Parts[i].Literal = p.text
		} else if t.Parts[i], err = compilePart(p.text); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Measure says how many expressions CompileText would compile, and how long
// they are together.
func Measure(text string) (count, bytes int) {
	pieces, _ := split(text) // nothing is compiled of a text that does not split
	for _, p := range pieces {
		if p.isExpression {
			count, bytes = count+1, bytes+len(p.text)
		}
	}
	return count, bytes
}

type piece struct {
	text         string
	isExpression bool
}

func split(text string) ([]piece, error) {
	var pieces []piece
	var literal strings.Builder
	for {
		before, after, found := strings.Cut(text, opening)
		if unescaped, escaped := strings.CutSuffix(before, escape); found && escaped {
			literal.WriteString(unescaped + opening)
			text = after
			continue
		}
		if literal.WriteString(before); literal.Len() > 0 {
			pieces = append(pieces, piece{text: literal.String()})
			literal.Reset()
		}
		if !found {
			return pieces, nil
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, errors.New(`a ${ is never closed; write \${ to mean those two characters`)
		}
		pieces, text = append(pieces, piece{text: after[:end], isExpression: true}), after[end+1:]
	}
}

func compilePart(source string) (Part, error) {
	if match := secretPart.FindStringSubmatch(source); match != nil {
		return Part{Secret: match[1]}, nil
	}
	program, err := Compile(source)
	return Part{Program: program}, err
}

// closingBrace skips the braces of map literals and those inside strings.
func closingBrace(source string) int {
	var quote byte
	var raw bool
	for i, depth := 0, 0; i < len(source); i++ {
		switch c := source[i]; {
		case quote != 0 && c == '\\' && !raw:
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote, raw = c, i > 0 && (source[i-1] == 'r' || source[i-1] == 'R')
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth < 0 {
				return i
			}
		}
	}
	return -1
}

// Constant returns the text if it has no expression and no secret.
func (t *Text) Constant() (string, bool) {
	if len(t.Parts) == 0 {
		return "", true
	}
	return t.Parts[0].Literal, len(t.Parts) == 1 && t.Parts[0].Literal != ""
}

// Eval gives a JSON string. Only its sensitive parts are masked.
func (t *Text) Eval(scope Scope, locals Values) (Value, error) {
	return (&evaluation{scope: scope, locals: locals}).interpolate(t)
}

func (e *evaluation) interpolate(t *Text) (Value, error) {
	var actual, shown strings.Builder
	sensitive := false
	for _, part := range t.Parts {
		if part.Secret != "" {
			return Value{}, fmt.Errorf("the secret %s cannot be used here", part.Secret)
		}
		actual.WriteString(part.Literal)
		shown.WriteString(part.Literal)
		if part.Program == nil {
			continue
		}
		v, err := e.run(part.Program)
		if err != nil {
			return Value{}, err
		}
		if v.Real.Kind() == 'n' {
			return Value{}, fmt.Errorf("%s: %w", part.Program, errNullText)
		}
		actual.WriteString(v.Text())
		shown.WriteString(Plain(v.Logged()).Text())
		sensitive = sensitive || v.IsSensitive()
		if actual.Len() > MaxResultBytes {
			return Value{}, errTooLarge
		}
	}
	v := String(actual.String())
	if sensitive {
		v.Shown = String(shown.String()).Real
	}
	return v, nil
}
