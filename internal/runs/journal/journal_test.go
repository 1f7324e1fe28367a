package journal

import (
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/must"
)

var extend = flag.Bool("extend-schema", false, "add new members to testdata/schema.txt")

// members lists the path and type of each JSON member beneath t.
func members(path string, t reflect.Type) (lines []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return members(path, t.Elem())
	case reflect.Slice, reflect.Map:
		if t.Elem().Kind() != reflect.Uint8 {
			return members(path+map[bool]string{true: "[]", false: "{}"}[t.Kind() == reflect.Slice], t.Elem())
		}
		return []string{path + " " + t.String()}
	case reflect.Struct:
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "-":
			case name != "":
				lines = append(lines, members(path+"."+name, field.Type)...)
			case field.Anonymous:
				lines = append(lines, members(path, field.Type)...)
			}
		}
		if lines != nil {
			return lines
		}
	}
	return []string{path + " " + t.Kind().String()}
}

// A renamed member would strand every waiting run that has it. New members are
// allowed, and are frozen too by running this test with -extend-schema.
func TestStoredMembersAreNeverRenamedOrRemoved(t *testing.T) {
	var now []string
	for kind, typ := range facts {
		now = append(now, members(kind+" ", typ)...)
		if partly, is := reflect.New(typ).Interface().(partlyPrivate); is {
			now = append(now, members(kind+" private", reflect.TypeOf(partly.private()))...)
		}
	}
	const file = "testdata/schema.txt"
	for line := range strings.Lines(string(must.Get(os.ReadFile(file)))) {
		line = strings.TrimSpace(line)
		// A fact that had no members may gain some.
		kind, wasEmpty := strings.CutSuffix(line, "  struct")
		if !slices.Contains(now, line) && (!wasEmpty || facts[kind] == nil) {
			t.Errorf("stored logs hold %q, which is gone or changed", line)
		}
	}
	if slices.Sort(now); *extend && !t.Failed() {
		if err := os.WriteFile(file, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

type noSealing struct{}

func (noSealing) Seal(_ string, plain []byte) []byte           { return plain }
func (noSealing) Open(_ string, sealed []byte) ([]byte, error) { return sealed, nil }

func line(kind, payload, private string) string {
	return fmt.Sprintf("1\t%s\tgate\t%s\t%s\n", kind, payload, base64.RawStdEncoding.EncodeToString([]byte(private)))
}

func TestWhatIsNotUnderstoodIsRefused(t *testing.T) {
	const later = "1\t.format\t\t99\t\n"
	for lines, want := range map[string]error{
		line(".slept", "", `{"until":5}`):                                            nil,
		line(".slept", "", `{"until":5,"unless":1}`):                                 ErrDamaged,
		line("node.suspended", "{}", `{"request":{"policy":{"approvers":["cfo"]}}}`): nil,
		line("node.suspended", "{}", `{"request":{"policy":{"deciders":["cfo"]}}}`):  ErrDamaged,
		line(".dreamt", "", ""):                                                      ErrDamaged,
		later + line(".slept", "", `{"until":5}`):                                    ErrNewer,
		later + line(".dreamt", "", ""):                                              ErrNewer,
	} {
		if _, err := (&Reader{Sealer: noSealing{}}).Decode(t.Context(), must.Get(Parse([]byte(lines)))[0]); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", lines, err, want)
		}
	}
}

// A host of format 1 refuses a kind that it does not know, so it cannot build on such a row.
func TestEachRowStartsWithItsFormatAndCopiesKeepTheirs(t *testing.T) {
	copied := must.Get((&Reader{Sealer: noSealing{}}).Decode(t.Context(), must.Get(Parse([]byte(line(".slept", "", `{"until":5}`))))[0]))
	own := must.Get(new(Writer).NewEntry(1, "", &Forked{}))
	row, _ := Row(noSealing{}, "acme", []Entry{own, copied, own})
	if want := fmt.Sprintf("1\t.format\t\t%d\t\n", Format); !strings.HasPrefix(string(row), want) {
		t.Fatalf("the row is %q", row)
	}
	var formats []int
	for _, r := range must.Get(Parse(row)) {
		formats = append(formats, r.Format)
	}
	if !slices.Equal(formats, []int{Format, 1, Format}) {
		t.Fatalf("the formats are %v", formats)
	}
}
