package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/store"
	"github.com/wophost/wophost/internal/store/storetest"
)

// limitFileSize makes a process's writes fail past an offset, as they do on a full disk.
func limitFileSize(t *testing.T, process *hosttest.Process, bytes uint64) {
	t.Helper()
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	limit.Cur = min(bytes, limit.Max)
	if err := unix.Prlimit(process.PID(), unix.RLIMIT_FSIZE, &limit, nil); err != nil {
		t.Fatal(err)
	}
}

func TestAFullDiskLosesNothingAndPassesByItself(t *testing.T) {
	if storetest.OnPostgres() {
		t.Skip("runs with the tests on SQLite")
	}
	t.Parallel()
	process := hosttest.StartProcess(t, "--egress-allow-private", "--workflows", hosttest.WorkflowDir(t, signOffWorkflow))
	o := prepareOutage(t, process.Admin("acme"))
	log, err := os.Stat(filepath.Join(process.Storage.DataDir, store.SQLiteFile+"-wal"))
	if err != nil {
		t.Fatal(err)
	}
	// Room for a few runs, and not a whole number of pages, so that the last write is torn.
	limitFileSize(t, process, uint64(log.Size())+200_000)
	o.begins()

	// Reads go on, and a write that needs no room does not make the host ready.
	o.waiting[0].Await("waiting-approval")
	o.admin.Post("/admin/deliveries/redeliver", hosttest.Object{"since": "2020-01-01T00:00:00Z"})
	wantTryAgain(t, o.admin.Do(http.MethodGet, "/readyz", nil))

	limitFileSize(t, process, unix.RLIM_INFINITY)
	o.ends()
	process.Restart()
	for _, run := range o.waiting {
		run.Await("completed")
	}
}
