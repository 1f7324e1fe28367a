package suggest_test

import (
	"testing"

	"github.com/wophost/wophost/internal/suggest"
)

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"amout": "amount", "AMOUNT": "amount", "approvers": "approversList", "colour": "", "x": ""} {
		if got := suggest.Nearest(name, []string{"amount", "approversList", "id"}); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestOnlyMistakesAreSlips(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"dry_run", "dryRun"}: true, {"flaged", "flagged"}: true, {"ID", "id"}: true,
		{"result", "results"}: false, {"address1", "address2"}: false, {"approve", "approved"}: false, {"date", "data"}: false, {"same", "same"}: false,
	} {
		if got := suggest.IsSlip(pair[0], pair[1]); got != want {
			t.Errorf("%v: %v", pair, got)
		}
	}
}
