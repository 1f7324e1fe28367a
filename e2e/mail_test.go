package e2e

import (
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/mail/mailtest"
)

func TestMailTestSendsOneMessageOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	relay := mailtest.Start(t)
	send := func(to string) (string, error) {
		output, err := hosttest.Command(t, "mail", "test", "--smtp-url", relay.URL, "--smtp-from", "approvals@example.com",
			"--public-url", "https://wop.example.com/", to).CombinedOutput()
		return string(output), err
	}
	if output, err := send("ana@example.com"); err != nil {
		t.Fatal(output, err)
	}
	if got := relay.Next(t, "ana@example.com"); !strings.Contains(got.HTML, `href="https://wop.example.com/console"`) {
		t.Errorf("got %s", got.HTML)
	}
	if output, err := send("ana@example.invalid"); err == nil || !strings.Contains(output, "no such user") {
		t.Errorf("got %s, %v", output, err)
	}
}
