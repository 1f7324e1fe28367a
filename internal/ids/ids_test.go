package ids_test

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/ids"
)

func TestMintedIDCarriesItsKeyThroughEverySpelling(t *testing.T) {
	id := ids.New("acme.eu", 1<<60+7)
	for _, segment := range []string{id.Segment(), id.String(), strings.Replace(id.Segment(), "~2F", "~2f", 1)} {
		parsed, err := ids.ParseSegment(segment)
		if err != nil || parsed != id || parsed.Key() != 1<<60+7 {
			t.Errorf("ParseSegment(%q) = %v, %v", segment, parsed, err)
		}
	}
	if !strings.HasPrefix(id.Segment(), "acme.eu~2F") {
		t.Errorf("segment %q", id.Segment())
	}
}

func TestMalformedSegmentsAreValidationErrors(t *testing.T) {
	const opaque = "0123456789abcdef"
	for _, segment := range []string{
		opaque, "acme~7E2F" + opaque, "acme%2F" + opaque, "acme~2" + "G" + opaque,
		"acme/short", "/" + opaque, "acme/" + opaque + "~", "acme/" + opaque + "/more",
	} {
		if _, err := ids.ParseSegment(segment); !fault.Is(err, fault.Validation) {
			t.Errorf("ParseSegment(%q): %v", segment, err)
		}
	}
}

func TestForeignIDHasNoKey(t *testing.T) {
	id, err := ids.Parse("acme/0123456789abcdef")
	if err != nil || id.Key() != 0 || !fault.Is(id.Within("other"), fault.TenantMismatch) {
		t.Errorf("got %v (key %d), %v", id, id.Key(), err)
	}
}
