package mcpwrap

import (
	"fmt"
	"regexp"
	"strings"
)

// Policy sorts tools by name alone. What a server says of its own tools, such as readOnlyHint, excuses none.
type Policy struct{ allow, deny *regexp.Regexp }

// NewPolicy reads patterns in which * stands for any text and ? for any character.
func NewPolicy(allow, deny []string) (p Policy, err error) {
	if p.allow, err = compilePatterns("--allow", allow, "s"); err != nil {
		return Policy{}, err
	}
	// Case is ignored only where that can refuse more.
	p.deny, err = compilePatterns("--deny", deny, "si")
	return p, err
}

func compilePatterns(flag string, patterns []string, mode string) (*regexp.Regexp, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		// A regular expression would match nothing, and a --deny that matches nothing goes unnoticed.
		if pattern == "" || strings.ContainsAny(pattern, `^$|[](){}\+ `) {
			return nil, fmt.Errorf("%s %q: write a tool's name, with * for any text, such as 'delete_*'", flag, pattern)
		}
		choices[i] = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	}
	return regexp.Compile("(?" + mode + ")^(?:" + strings.Join(choices, "|") + ")$")
}

func (p Policy) denies(tool string) bool {
	return p.deny != nil && p.deny.MatchString(strings.TrimSpace(tool))
}

func (p Policy) allows(tool string) bool { return p.allow != nil && p.allow.MatchString(tool) }
