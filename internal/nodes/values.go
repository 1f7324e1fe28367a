package nodes

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// stringList masks the items one by one if from is sensitive, so the list stays a list.
func stringList(list []string, from expr.Value) expr.Value {
	items := make([]expr.Value, len(list))
	for i, s := range list {
		items[i] = expr.Derived(expr.String(s), from)
	}
	return expr.Array(items)
}

func anyJSON(v jsontext.Value) (jsontext.Value, error) { return v, nil }

func parseObject(v jsontext.Value) (jsontext.Value, error) {
	if v.Kind() != '{' {
		return nil, errors.New("must be an object, not " + expr.Describe(v))
	}
	return v, nil
}

func parseCount(v jsontext.Value) (int, error) {
	n, err := strconv.ParseFloat(string(v), 64)
	if err != nil || n < 1 || n > maxPeople || n != math.Trunc(n) {
		return 0, fmt.Errorf("must be a whole number from 1 to %d", maxPeople)
	}
	return int(n), nil
}

const (
	day         = 24 * time.Hour
	longestSpan = 366 * day
)

var (
	errSpanRange = errors.New("must be from zero to 366 days")
	spanPattern  = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?(.*)$`)
)

// spanIn parses a number of units.
func spanIn(unit time.Duration) func(jsontext.Value) (time.Duration, error) {
	return func(v jsontext.Value) (time.Duration, error) {
		if v.Kind() != '0' {
			return 0, errors.New("must be a number, not " + expr.Describe(v))
		}
		n, err := strconv.ParseFloat(string(v), 64)
		if err != nil {
			return 0, errSpanRange
		}
		return boundSpan(n * float64(unit))
	}
}

// ParseSpan reads text such as 90s, 2h30m or 3d. A bare number would leave the unit to a guess.
func ParseSpan(v jsontext.Value) (time.Duration, error) {
	errForm := errors.New("must be a duration with its unit, such as 90s, 2h30m or 3d")
	match := spanPattern.FindStringSubmatch(expr.Plain(v).Text())
	if v.Kind() != '"' || match == nil || match[0] == "" {
		return 0, errForm
	}
	var rest time.Duration
	if match[2] != "" {
		var err error
		if rest, err = time.ParseDuration(match[2]); err != nil || rest < 0 {
			return 0, errForm
		}
	}
	days, _ := strconv.ParseFloat("0"+match[1], 64) // Too many digits give infinity, which is out of range.
	return boundSpan(days*float64(day) + float64(rest))
}

// boundSpan rounds up to the millisecond, so that a tiny timeout is not read as none.
func boundSpan(nanoseconds float64) (time.Duration, error) {
	if nanoseconds < 0 || nanoseconds > float64(longestSpan) {
		return 0, errSpanRange
	}
	return time.Duration(math.Ceil(nanoseconds/float64(time.Millisecond))) * time.Millisecond, nil
}

func parseInstant(v jsontext.Value) (time.Time, error) {
	var instant time.Time
	if err := json.Unmarshal(v, &instant); err != nil || instant.IsZero() {
		return instant, errors.New("must be an RFC 3339 time, such as 2030-01-31T09:00:00Z")
	}
	return instant, nil
}
