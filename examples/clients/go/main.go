// This program starts a run of the workflow "expense" and approves it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"example.com/approve/wophost"
)

func main() {
	if err := approveExpense(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func approveExpense(ctx context.Context) error {
	client, err := wophost.NewClientWithResponses(os.Getenv("WOPHOST_URL"),
		wophost.WithRequestEditorFn(func(_ context.Context, request *http.Request) error {
			request.Header.Set("Authorization", "Bearer "+os.Getenv("WOPHOST_KEY"))
			return nil
		}))
	if err != nil {
		return err
	}
	wait := new("wait=30") // answer once the run waits for someone or ends

	created, err := client.CreateRunWithResponse(ctx, &wophost.CreateRunParams{Prefer: wait},
		wophost.CreateRun{WorkflowId: "expense", Inputs: &map[string]any{"who": "Bo", "amount": 720}})
	if err != nil {
		return err
	} else if created.JSON201 == nil {
		return fmt.Errorf("start the run: %s: %s", created.Status(), created.Body)
	}
	fmt.Println(created.JSON201.Status)

	var response wophost.ApprovalResponse
	var value wophost.ResumeValue
	if err := errors.Join(response.FromAccept(wophost.Accept{Feedback: new("Receipt seen")}), value.FromApprovalResponse(response)); err != nil {
		return err
	}
	resolved, err := client.ResolveInterruptByRunWithResponse(ctx, created.JSON201.RunId, "review",
		&wophost.ResolveInterruptByRunParams{Prefer: wait}, wophost.ResolveInterrupt{ResumeValue: value})
	if err != nil {
		return err
	} else if resolved.JSON200 == nil {
		return fmt.Errorf("approve: %s: %s", resolved.Status(), resolved.Body)
	}
	fmt.Println(resolved.JSON200.Status)
	return nil
}
