;; The demo's job: read a number, and write how many primes lie below it.
;; Memory: 0 an iovec, 8 a count of bytes, 16 to 48 text, and from 64 on the sieve.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  (func $read_number (result i32) (local $at i32) (local $digit i32) (local $number i32)
    (i32.store (i32.const 0) (i32.const 16))
    (i32.store (i32.const 4) (i32.const 9))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
    (loop $next
      (local.set $digit (i32.sub (i32.load8_u offset=16 (local.get $at)) (i32.const 48)))
      (if (i32.lt_u (local.get $digit) (i32.const 10)) (then
        (local.set $number (i32.add (i32.mul (local.get $number) (i32.const 10)) (local.get $digit)))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br $next))))
    (local.get $number))

  (func $primes_below (param $end i32) (result i32) (local $n i32) (local $multiple i32) (local $count i32)
    (drop (memory.grow (i32.add (i32.shr_u (local.get $end) (i32.const 16)) (i32.const 1))))
    (local.set $n (i32.const 2))
    (block $done (loop $next
      (br_if $done (i32.ge_u (local.get $n) (local.get $end)))
      (if (i32.eqz (i32.load8_u offset=64 (local.get $n))) (then
        (local.set $count (i32.add (local.get $count) (i32.const 1)))
        (local.set $multiple (local.get $n))
        (loop $strike
          (i32.store8 offset=64 (local.get $multiple) (i32.const 1))
          (local.set $multiple (i32.add (local.get $multiple) (local.get $n)))
          (br_if $strike (i32.lt_u (local.get $multiple) (local.get $end))))))
      (local.set $n (i32.add (local.get $n) (i32.const 1)))
      (br $next)))
    (local.get $count))

  (func $write_number (param $number i32) (local $at i32)
    (local.set $at (i32.const 47))
    (i32.store8 (local.get $at) (i32.const 10))
    (loop $next
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i32.store8 (local.get $at) (i32.add (i32.rem_u (local.get $number) (i32.const 10)) (i32.const 48)))
      (br_if $next (local.tee $number (i32.div_u (local.get $number) (i32.const 10)))))
    (i32.store (i32.const 0) (local.get $at))
    (i32.store (i32.const 4) (i32.sub (i32.const 48) (local.get $at)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))

  (func (export "_start")
    (call $write_number (call $primes_below (call $read_number)))))
