package gate

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
)

func TestEditOfAMaskedArtifact(t *testing.T) {
	unmask := strings.NewReplacer("#", `"`+expr.Redacted+`"`)
	object := expr.Value{Real: []byte(`{"a":1,"s":"x"}`), Shown: []byte(unmask.Replace(`{"a":1,"s":#}`))}
	list := expr.Value{
		Real:  []byte(`[{"n":"a","s":"x"},{"n":"b","s":"y"}]`),
		Shown: []byte(unmask.Replace(`[{"n":"a","s":#},{"n":"b","s":#}]`)),
	}
	for name, test := range map[string]struct {
		artifact            expr.Value
		edit, actual, shown string
	}{
		"MaskKept":        {object, `{"s":#,"a":9007199254740993}`, `{"a":9007199254740993,"s":"x"}`, `{"a":9007199254740993,"s":#}`},
		"MaskTypedOver":   {object, `{"a":1,"s":"new"}`, `{"a":1,"s":"new"}`, `{"a":1,"s":#}`},
		"MaskRemoved":     {object, `{"a":2}`, `{"a":2}`, `{"a":2}`},
		"WholeKept":       {expr.Sensitive([]byte(`[1]`)), `#`, `[1]`, `#`},
		"OneItemChanged":  {list, `[{"s":#,"n":"a"},{"n":"B","s":#}]`, `[{"n":"a","s":"x"},{"n":"B","s":"y"}]`, `[{"n":"a","s":#},{"n":"B","s":#}]`},
		"ItemAppended":    {list, `[{"n":"a","s":#},{"n":"b","s":#},3]`, `[{"n":"a","s":"x"},{"n":"b","s":"y"},3]`, `[{"n":"a","s":#},{"n":"b","s":#},3]`},
		"ListRetyped":     {list, `[{"n":"b","s":"z"}]`, `[{"n":"b","s":"z"}]`, `[{"n":"b","s":#}]`},
		"MaskMoved":       {artifact: object, edit: `{"a":#,"s":#}`},
		"MaskRenamed":     {artifact: object, edit: `{"a":1,"t":#}`},
		"MaskInText":      {artifact: object, edit: `{"a":1,"s":"[REDACTED] and more"}`},
		"FirstRemoved":    {artifact: list, edit: `[{"n":"b","s":#}]`},
		"ItemsSwapped":    {artifact: list, edit: `[{"n":"b","s":#},{"n":"a","s":#}]`},
		"ShiftedAndAdded": {artifact: list, edit: `[{"n":"b","s":#},{"n":"c","s":"z"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := applyEdit(test.artifact, []byte(unmask.Replace(test.edit)), 1)
			if test.actual == "" {
				wantCode(t, err, fault.Validation)
			} else if err != nil || string(got.Real) != test.actual || string(got.Logged()) != unmask.Replace(test.shown) {
				t.Errorf("got %s shown as %s, %v", got.Real, got.Logged(), err)
			}
		})
	}
}
