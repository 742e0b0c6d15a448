// Csvimport imports a file as one long job, and shows its progress. Interrupt it
// and start it again, and it goes on from its last checkpoint:
//
//	seq 5000 > rows.csv
//	go run ./examples/csvimport rows.csv
package main

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/ferryq/ferry"
	"github.com/ferryq/ferry/examples/internal/launch"
)

const rowsPerCheckpoint = 100

// inserter must allow for a row that it has seen: those since the last checkpoint come again.
type inserter func(ctx context.Context, row []string) error

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: csvimport FILE")
	}
	launch.Main(func(ctx context.Context, c *ferry.Client, out *log.Logger) error {
		return run(ctx, c, out, os.Args[1], func(ctx context.Context, _ []string) error {
			time.Sleep(time.Millisecond) // in place of a database
			return ctx.Err()
		})
	})
}

func run(ctx context.Context, c *ferry.Client, out *log.Logger, path string, insert inserter) error {
	imports := ferry.NewTask[string, int](c, "imports")
	ref, err := imports.Push(ctx, path, ferry.Unique(path)) // names the unfinished job, if there is one
	if err != nil {
		return err
	}

	// The worker and the onlooker share only the job's ID, and could be on two machines.
	stopped := make(chan error)
	go func() { stopped <- imports.Work(ctx, importer(insert), ferry.UntilEmpty(), ferry.Grace(0)) }()
	for {
		if status, err := imports.Get(ctx, ref.ID); err == nil && status.Progress.Total > 0 {
			out.Printf("%d%% imported", 100*status.Progress.Done/status.Progress.Total)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case err := <-stopped:
			if err != nil || ctx.Err() != nil {
				return err
			}
			rows, err := imports.Wait(ctx, ref.ID)
			if err == nil {
				out.Printf("done: %d rows", rows)
			}
			return err
		}
	}
}

// importer counts its progress in bytes, and keeps the count of rows in the checkpoint.
// A file that cannot be read will not mend by itself, so its errors are permanent.
func importer(insert inserter) func(context.Context, *ferry.Job[string]) (int, error) {
	return func(ctx context.Context, job *ferry.Job[string]) (int, error) {
		file, err := os.Open(job.Data)
		if err != nil {
			return 0, ferry.Permanent(err)
		}
		defer file.Close()
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return 0, ferry.Permanent(err)
		}

		start := max(job.Progress.Done, byteOrderMark(file))
		rows, _ := strconv.Atoi(string(job.Progress.Checkpoint)) // it is empty at first
		reader := csv.NewReader(io.NewSectionReader(file, start, size-start))
		for {
			row, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return rows, nil
			} else if err != nil {
				return 0, ferry.Permanent(err)
			}
			if err := insert(ctx, row); err != nil {
				return 0, err
			}
			if rows++; rows%rowsPerCheckpoint == 0 {
				saved := ferry.Progress{Done: start + reader.InputOffset(), Total: size, Checkpoint: []byte(strconv.Itoa(rows))}
				if err := job.SaveProgress(ctx, saved); err != nil {
					return 0, err
				}
			}
		}
	}
}

// byteOrderMark returns the length of the mark that spreadsheets put first, or 0.
func byteOrderMark(file io.ReaderAt) int64 {
	head := make([]byte, len("\uFEFF"))
	if _, err := file.ReadAt(head, 0); err != nil || string(head) != "\uFEFF" {
		return 0
	}
	return int64(len(head))
}
