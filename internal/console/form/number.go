package form

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"
)

var (
	// 1.200 and 1,200 are twelve hundred in some countries and a little over one in others.
	ambiguous = regexp.MustCompile(`^([1-9]\d{0,2})[.,](\d{3})$`)
	// Each spelling captures the whole part and the fraction. Groups of two are India's.
	spellings = []*regexp.Regexp{
		regexp.MustCompile(`^(\d*)(?:[.,](\d*))?$`),
		regexp.MustCompile(`^([1-9]\d{0,2}(?:[ '’_]\d{3})+)(?:[.,](\d*))?$`),
		regexp.MustCompile(`^([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?$`),
		regexp.MustCompile(`^([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d*))?$`),
	}
	separators = strings.NewReplacer(" ", "", "'", "", "’", "", "_", "", ",", "", ".", "")
	// Superscripts and the like would be normalised into digits, and 10² read as 102.
	notNumeric = regexp.MustCompile(`[\p{No}\p{Nl}]`)
)

// readNumber takes a number as people write one, in any country, and keeps every digit.
func readNumber(typed string) (jsontext.Value, error) {
	errNotANumber := errors.New("must be a number, such as 1200 or 0.5, with no unit")
	if notNumeric.MatchString(typed) {
		return nil, errNotANumber
	}
	text := strings.TrimSpace(strings.ReplaceAll(norm.NFKC.String(typed), "−", "-"))
	sign, digits := "", strings.TrimPrefix(text, "+")
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, digits = "-", rest
	}
	if parts := ambiguous.FindStringSubmatch(digits); parts != nil {
		fraction := strings.TrimRight(parts[2], "0")
		if len(fraction) == len(parts[2]) {
			fraction += "0"
		}
		small := strings.TrimSuffix(parts[1]+"."+fraction, ".")
		return nil, fmt.Errorf("can be read in two ways; write %s or %s", sign+parts[1]+parts[2], sign+small)
	}
	for _, spelling := range spellings {
		if parts := spelling.FindStringSubmatch(digits); parts != nil && parts[1]+parts[2] != "" {
			whole := cmp.Or(strings.TrimLeft(separators.Replace(parts[1]), "0"), "0")
			return jsontext.Value(strings.TrimSuffix(sign+whole+"."+parts[2], ".")), nil
		}
	}
	if exponential := jsontext.Value(sign + digits); exponential.Kind() == '0' && exponential.IsValid() {
		return exponential, nil
	}
	return nil, errNotANumber
}
