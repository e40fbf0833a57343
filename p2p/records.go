package main

import (
	"context"
	"errors"

	"github.com/ipfs/go-datastore"
	locked "github.com/ipfs/go-datastore/sync"
)

const mostRecords = 1 << 16

// recordStore bounds the announcements that strangers can leave in memory.
type recordStore struct {
	*datastore.MapDatastore
	room int
}

func newRecordStore(room int) datastore.Batching {
	return locked.MutexWrap(&recordStore{datastore.NewMapDatastore(), room})
}

func (s *recordStore) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if known, _ := s.Has(ctx, key); !known {
		if s.room == 0 {
			return errors.New("there is no room for more announcements")
		}
		s.room--
	}
	return s.MapDatastore.Put(ctx, key, value)
}

func (s *recordStore) Delete(ctx context.Context, key datastore.Key) error {
	if known, _ := s.Has(ctx, key); known {
		s.room++
	}
	return s.MapDatastore.Delete(ctx, key)
}

func (s *recordStore) Batch(context.Context) (datastore.Batch, error) {
	return datastore.NewBasicBatch(s), nil
}
