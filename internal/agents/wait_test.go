package agents

import (
	"testing"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair/fairtest"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store/storetest"
)

func TestAHoldSearchesAFamilyInItsTenantsTurn(t *testing.T) {
	s := &Service{Options: Options{DB: storetest.Open(t)}}
	look := func(hasChildren bool) string {
		return fairtest.TurnOf(func() {
			// Another tenant's run is refused before anything is read.
			if _, err := s.lookAgain(t.Context(), auth.Operator("acme"), Status{RunID: ids.New("globex", 1), hasChildren: hasChildren}); err == nil {
				t.Error("it was read")
			}
		})
	}
	alone := look(true)
	storetest.Contend(t, s.DB)
	if single, family := look(false), look(true); alone != fairtest.None || single != fairtest.None || family != "acme" {
		t.Errorf("the turn was that of %s with no rival, %s for one run and %s for a family", alone, single, family)
	}
}
