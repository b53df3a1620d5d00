// The table of rules. docs/rules.md is made from it: `tcsim rules --markdown > docs/rules.md`.
//
// A row has: id, kind, level, status, source, summary, details and help (see rule.h). A rule whose
// status is not `success` stops the launch. Users' scripts name the ids, so never change one.
#pragma once

#include "sim/rules/rule.h"

namespace tcsim::sim::table {

using enum FindingKind;
using enum Level;
using enum CardStatus;

// NOLINTNEXTLINE(*-avoid-c-arrays): the rows set the size
inline constexpr Rule kRules[]{
    // Races between threads.
    {"race/between-lanes", race, error, success, "PTX ISA: Memory Consistency Model",
     "two lanes of a warp access the same bytes with no order between them",
     "The lanes of a warp are separate threads, which may run apart. At least one of the two "
     "accesses writes, and nothing orders them.",
     "the lanes of a warp are separate threads: put __syncwarp between them"},
    {"race/between-warps", race, error, success, "PTX ISA: Memory Consistency Model",
     "two warps of a CTA access the same bytes with no order between them",
     "At least one of the two accesses writes, and no barrier, mbarrier or flag orders them. "
     "Stores of the same value do not race with each other.",
     "put a barrier between them, or wait on an mbarrier that the other warp arrives at"},
    {"race/within-cluster", race, error, success, "PTX ISA: Memory Consistency Model",
     "two CTAs of a cluster access the same bytes with no order between them",
     "At least one of the two accesses writes. A CTA barrier does not order the other CTAs of the "
     "cluster.",
     "put a cluster barrier between them, or release and acquire with .cluster scope"},
    {"race/between-ctas", race, error, success, "PTX ISA: Memory Consistency Model",
     "one CTA reads global memory that another writes, with no order between them",
     "CTAs run in any order, and at the same time. Only a flag with a release and an acquire, or "
     "the end of the kernel, orders them.",
     "hand the data over through a flag, with a release or a fence before it is set and an acquire "
     "or a fence after it is read"},
    {"race/overlapping-outputs", race, error, success, "PTX ISA: Memory Consistency Model",
     "two CTAs write different values to the same global memory",
     "Which of the two values stays depends on the order in which the card runs the CTAs.",
     "give each CTA its own output, or combine their results with atomics"},
    {"race/relaxed-flag", race, error, success, "PTX ISA: Release and Acquire Patterns",
     "data is handed over through a flag that orders nothing",
     "A relaxed or volatile flag tells the reader that the writer got there, but the card may make "
     "the flag visible before the data.",
     "the threads communicate only by relaxed or volatile operations; the first needs a release or "
     "a fence before it signals, and the second an acquire or a fence after it has seen that"},
    {"race/narrow-scope", race, error, success, "PTX ISA: Morally strong operations",
     "the scope of a release or an acquire does not include the other thread",
     "A release and an acquire synchronise only if each has the other's thread in its scope. An "
     "mbarrier's default scope is .cta, as is that of __threadfence_block.",
     "widen the scope of the release, the acquire and the flag"},
    {"race/atomic-scope", race, error, success, "PTX ISA: Morally strong operations",
     "the scope of an atomic does not include another thread that accesses its bytes",
     "Two atomic or relaxed accesses are atomic with respect to each other only if each has the "
     "other's thread in its scope.",
     "give both a scope that includes the other thread"},
    {"race/non-coherent-load", race, error, success, "PTX ISA: ld.global.nc",
     "ld.global.nc reads bytes that the same launch writes",
     "The non-coherent cache may keep the old bytes, whatever synchronisation lies between the "
     "store and the load.",
     "ld.global.nc is for data that the kernel never writes: take __ldg, or const __restrict__, "
     "off this pointer"},
    {"race/no-syncwarp", race, warning, success, "PTX ISA: bar.warp.sync",
     "lanes communicate through memory with no __syncwarp",
     "A vote, a shuffle or an elect lies between the two accesses. It makes the lanes converge, "
     "which is enough on every chip, but the ISA gives it no memory order.",
     "add __syncwarp: a vote, a shuffle or an elect brings lanes together, but orders no memory"},
    {"race/fence-in-another-thread", race, warning, success,
     "PTX ISA: Release and Acquire Patterns",
     "a hand-over relies on an order that chips keep but the ISA does not promise",
     "A fence is in one thread and its flag in another, with a barrier between them; or a barrier "
     "follows a relaxed atom.cas; or one lane signals for a converged warp. CUTLASS and Triton do "
     "so too.",
     "a lane that signals for its warp needs __syncwarp first, and a relaxed flag needs its fence "
     "in the thread that writes or reads it"},
    {"race/narrow-scope-reuse", race, warning, success, "PTX ISA: Morally strong operations",
     "bytes are reused after synchronisation whose scope does not include the other thread",
     "Bytes that another CTA has read are overwritten, or go to an asynchronous unit, after an "
     "arrival of too narrow a scope. Shipped pipelines do so too.",
     "widen the scope of the release and the acquire"},
    {"race/load-before-atomic", race, warning, success, "PTX ISA: Memory Consistency Model",
     "a plain load reads a word that an atomic updates",
     "The loading thread goes on to an atomic on the same word, as before a compare-and-swap loop, "
     "so a stale value only costs a retry.",
     "the load may see either value; if that is meant, make it relaxed or volatile"},
    {"race/volatile-payload", race, warning, success, "PTX ISA: Memory Consistency Model",
     "volatile data passes between threads with no fence or barrier",
     "Volatile accesses are strong, so the ISA calls this no race. But volatile orders nothing: "
     "the reader may see the flag or get the lock, and still see the old data. A load that a "
     "branch depends on is taken for a flag, and is not reported.",
     "volatile gives no order: put a fence of enough scope before the flag is set and after it is "
     "seen, or a barrier between the accesses"},
    {"race/within-store", race, warning, success, "PTX ISA: Memory Consistency Model",
     "lanes of one store write different values to the same address",
     "A card keeps one of the values, and the ISA does not say which.",
     "only one of the values is kept; let one lane store, or use an atomic"},
    {"race/unused-value", race, warning, success, "PTX ISA: Memory Consistency Model",
     "a read races with a write, but its value changes no result",
     "Replays in which the read gets poison, or the competing value, give the same outputs. A last "
     "prefetch that is never used is of this kind, as are the padding rows of an MMA.",
     "nothing needs to change, unless other inputs make the kernel use this value"},

    // Races with asynchronous operations.
    {"race/cp-async-not-awaited", race, error, success, "PTX ISA: cp.async",
     "bytes are accessed while a cp.async may still be moving them",
     "A cp.async is complete only once its own thread has waited for its group. Other threads also "
     "need a barrier after that wait.",
     "wait for that copy's group with cp.async.wait_group, and then synchronise the threads"},
    {"race/bulk-load-not-awaited", race, error, success, "PTX ISA: cp.async.bulk",
     "bytes are accessed while a copy that signals an mbarrier may still be moving them",
     "A TMA load or an st.async is complete only for the threads that have seen its mbarrier's "
     "phase complete.",
     "wait on that copy's mbarrier, with the right parity, in every thread that needs it or before "
     "a barrier"},
    {"race/bulk-store-not-awaited", race, error, success, "PTX ISA: cp.async.bulk.wait_group",
     "bytes are accessed while a TMA store may still be moving them",
     "The source may be reused after wait_group.read. The destination may be read only after a "
     "wait_group without .read.",
     "wait for that store's group with cp.async.bulk.wait_group, and then synchronise the threads"},
    {"race/async-write-after-wgmma-read", race, error, success, "PTX ISA: wgmma.wait_group",
     "a copy overwrites shared memory that a wgmma may still be reading",
     "A wgmma reads its operands at any time until its group has been waited for. The usual cause "
     "is a stage that is released one iteration early.",
     "wait for that group with wgmma.wait_group before releasing the stage"},
    {"race/store-after-wgmma-read", race, error, success, "PTX ISA: wgmma.wait_group",
     "a store overwrites shared memory that a wgmma may still be reading",
     "A wgmma reads its operands at any time until its group has been waited for. The usual cause "
     "is an epilogue that reuses the operands' memory.",
     "wait for that group with wgmma.wait_group before releasing the stage"},
    {"race/wgmma-registers", race, error, success, "PTX ISA: wgmma.mma_async",
     "an instruction uses a register of a wgmma that is in flight",
     "The accumulators, and an A operand in registers, belong to the wgmma until its group has "
     "been waited for.",
     "wait for that group with wgmma.wait_group first; a card may hide this, where ptxas adds a "
     "wait or says that it serializes the wgmmas"},
    {"race/tcgen05-not-awaited", race, error, success, "PTX ISA: tcgen05.commit",
     "bytes are accessed while a tcgen05.mma, cp or shift may still be using them",
     "These operations are complete only for the threads that have waited on an mbarrier which a "
     "later tcgen05.commit signals.",
     "commit it to an mbarrier with tcgen05.commit, and wait on that"},
    {"race/tmem-load-not-awaited", race, error, success, "PTX ISA: tcgen05.wait",
     "TMEM is written while a tcgen05.ld may still be reading it",
     "A tcgen05.ld is asynchronous. Its warp must wait for it before handing the columns on.",
     "wait with tcgen05.wait::ld, and then synchronise the warps"},
    {"race/tmem-store-not-awaited", race, error, success, "PTX ISA: tcgen05.wait",
     "TMEM is accessed while a tcgen05.st may still be writing it",
     "A tcgen05.st is asynchronous. Its warp must wait for it before handing the columns on.",
     "wait with tcgen05.wait::st, and then synchronise the warps"},
    {"race/no-proxy-fence", race, error, success, "PTX ISA: Async proxy",
     "an asynchronous operation reads what a store wrote, with no proxy fence between them",
     "TMA, wgmma and tcgen05 access memory through the async proxy. A barrier does not make "
     "ordinary stores visible there. The fence must be for the state space of the bytes.",
     "add fence.proxy.async after the store"},
    {"race/tensor-map-in-use", race, error, success, "PTX ISA: tensormap.replace",
     "a tensor map is rewritten while a copy may still be reading it",
     "A tensor copy reads its map at any time until it has read its source.",
     "wait until the copy has read its tensor map, on its mbarrier or with "
     "cp.async.bulk.wait_group.read"},
    {"race/no-tensor-map-fence", race, error, success, "PTX ISA: fence.proxy.tensormap",
     "a copy uses a tensor map that was written without both tensor map fences",
     "Tensor maps are cached. A map that a kernel writes needs a release by the writer, and an "
     "acquire in each CTA that uses it.",
     "put fence.proxy.tensormap::generic.release after the write, and .acquire before the copy"},
    {"race/stale-phase", race, error, success, "PTX ISA: mbarrier.try_wait",
     "a wait can pass on an old phase of its mbarrier",
     "A wait tells phases apart only by their parity. With the wrong parity, or two phases ahead, "
     "it passes before the data has come.",
     "flip the parity each time that this barrier completes a phase, and keep it from one tile to "
     "the next"},
    {"race/no-proxy-fence-before-write", race, warning, success, "PTX ISA: Async proxy",
     "an asynchronous write follows an ordinary access, with no proxy fence between them",
     "The ISA asks for a fence in this direction too. CUTLASS and Triton refill stages without "
     "one.",
     "add fence.proxy.async after the ordinary access"},
    {"race/no-proxy-fence-after-cp-async", race, warning, success, "PTX ISA: Async proxy",
     "an MMA reads what an awaited cp.async wrote, with no proxy fence between them",
     "cp.async writes through the generic proxy, and wgmma and tcgen05.mma read through the async "
     "proxy. Shipped kernels leave the fence out.",
     "add fence.proxy.async after the wait"},
    {"race/no-tcgen05-fence", race, warning, success, "PTX ISA: tcgen05.fence",
     "TMEM is handed to another warp with no tcgen05.fence",
     "The ISA orders tcgen05 operations of different warps only through its fences around the "
     "barrier. Triton leaves them out.",
     "put tcgen05.fence::before_thread_sync before the barrier, and ::after_thread_sync after it"},
    {"race/tmem-load-after-own-store", race, warning, success, "PTX ISA: tcgen05.wait",
     "a tcgen05.ld reads TMEM that its warp's tcgen05.st has written, with no wait between them",
     "tcsim gives the load the stored values, which shipped kernels rely on.",
     "add tcgen05.wait::st after the store"},
    {"race/pair-frees-tmem-early", race, warning, success, "PTX ISA: tcgen05.dealloc",
     "a CTA frees a pair's TMEM while the other CTA may still be using its half",
     "With cta_group::2, one tcgen05.dealloc frees the columns of both CTAs.",
     "the ISA requires the two CTAs to synchronise their accesses first, as a cluster barrier "
     "does"},
    {"race/relaxed-mbarrier-init", race, warning, success, "PTX ISA: mbarrier.init",
     "only a relaxed barrier orders an mbarrier's initialisation before its use",
     "A relaxed cluster barrier releases nothing by itself.",
     "add fence.mbarrier_init before the barrier"},
    {"race/unfenced-mbarrier-init", race, warning, success, "PTX ISA: Async proxy",
     "an async copy signals an mbarrier with no fence after its initialisation",
     "mbarrier.init goes through the generic proxy, and TMA signals through the async proxy. "
     "Triton leaves the fence out.",
     "add fence.mbarrier_init or fence.proxy.async"},

    // Races with a program's other work.
    {"race/host-access", race, error, success,
     "CUDA C++ Programming Guide: Unified Memory Programming",
     "the host accesses managed or pinned memory that unfinished work is using",
     "A launch or an asynchronous copy returns before its work is done. Until the host has waited "
     "for "
     "that work, or has read a flag that the work released, it must not read the bytes that the "
     "work "
     "writes, or write the bytes that the work reads or writes.",
     "wait for the work first, with cudaStreamSynchronize, cudaEventSynchronize or "
     "cudaDeviceSynchronize"},
    {"race/between-host-threads", race, warning, success, "CUDA C++ Programming Guide: Streams",
     "work from two host threads accesses the same bytes, and nothing is seen to order the threads",
     "One thread waited for its work before the other submitted, but only by luck: no lock, join, "
     "semaphore or barrier came between. Threads that synchronise through atomics alone get this "
     "warning wrongly.",
     "give each thread its own buffer, or hold a lock from the launch until the wait"},
    {"race/between-streams", race, error, success, "CUDA C++ Programming Guide: Streams",
     "work in two streams accesses the same bytes with no order between them",
     "Kernels, copies and library calls in different streams may run at the same time, unless an "
     "event or the host orders them. Even cudaMemcpy returns early, if it uploads more than 64 KiB "
     "of pageable memory.",
     "nothing orders the two: make this stream wait for an event of the other, or use one stream"},
    {"race/overlapping-copy", race, error, success, "CUDA Runtime API: cudaMemcpy2D",
     "the source and the destination of a copy overlap",
     "A card copies many parts at once. On an H200, shifting 4 MB by 16 bytes gave wrong words.",
     "copy through a second buffer"},
    {"race/before-dependency-wait", race, error, success, "PTX ISA: griddepcontrol",
     "a dependent kernel accesses its predecessor's bytes before griddepcontrol.wait",
     "With programmatic stream serialization, a kernel may start while the previous one is still "
     "running.",
     "this kernel may start before that one ends: put griddepcontrol.wait "
     "(cudaGridDependencySynchronize) before the access, in this thread or before a barrier"},

    // Deadlocks.
    {"deadlock/no-arrival", deadlock, error, timeout, "A card hangs",
     "every warp is waiting, and nothing can arrive",
     "The finding lists each waiting warp, and every arrival at the barriers that they wait for.",
     "check that each barrier gets as many arrivals as it expects"},
    {"deadlock/mbarrier-arrivals", deadlock, error, timeout, "A card hangs",
     "an mbarrier's phase lacks arrivals that can never come",
     "The phase has had some of its arrivals, and no thread that could give the others can run.",
     "the mbarrier's initial count must equal the arrivals in each phase"},
    {"deadlock/mbarrier-bytes", deadlock, error, timeout, "A card hangs",
     "an mbarrier's phase expects other bytes than its copies deliver",
     "A phase completes only when the bytes that were delivered equal those that were expected.",
     "the expect_tx count must equal the bytes of all the copies that signal this phase"},
    {"deadlock/wrong-parity", deadlock, error, timeout, "A card hangs",
     "a wait has the wrong parity",
     "A phase is complete and nobody has waited for it, while a warp waits for the next phase.",
     "flip the parity once for each phase that the barrier completes, and not where a step is "
     "skipped"},
    {"deadlock/register-pool", deadlock, error, timeout, "PTX ISA: setmaxnreg",
     "setmaxnreg.inc waits for registers that no warp gives back",
     "A CTA's pool holds the registers that it was launched with, which may be fewer than the "
     "multiprocessor has.",
     "a CTA owns only the registers that it was launched with; make its warpgroups' counts add up "
     "to no more"},
    {"deadlock/global-flag", deadlock, error, timeout, "A card hangs",
     "the kernel waits for a change in global memory that nothing will make",
     "Every resident CTA polls global memory, and no other work can write to it. CTAs that are not "
     "resident start only when others end.",
     "check that some thread writes the value that the loop waits for"},
    {"deadlock/exit-while-waiting", deadlock, error, success, "A card never ends the kernel",
     "the program ended while a kernel was waiting for other work",
     "A process left through _exit or exec, or was killed, while one of its kernels was spinning "
     "on a flag that nothing had set.",
     "call cudaDeviceSynchronize before _exit"},
    {"deadlock/shared-flag", deadlock, error, timeout, "A card hangs",
     "a loop waits for a change in shared memory that nothing will make",
     "Every thread of the cluster is blocked or polls, and no iteration changes anything that the "
     "polling loops read.",
     "check that some thread writes the value that the loop waits for, and that this thread is not "
     "held at a barrier"},
    {"deadlock/endless-loop", deadlock, error, timeout, "A card hangs",
     "a loop can never end: its exits depend on nothing that changes",
     "The registers that decide the loop's branches have the same values in each iteration, and "
     "none of them comes from memory.",
     "check the loop's step and its bound; a flag that is polled must be volatile or atomic, or "
     "the compiler reads it only once"},

    // Accesses out of bounds.
    {"out-of-bounds/buffer", out_of_bounds, error, illegal_address,
     "A card faults, or reaches another buffer",
     "an access goes past the end of its buffer, or before its start",
     "Every access is checked to the byte. A card faults only if no page is mapped there, "
     "so under exec a load or a store that is wholly outside lets the launch finish. Any other "
     "stops "
     "it, but the program may go on once cudaGetLastError has returned the error.",
     "check the index, and the guard at the edge"},
    {"out-of-bounds/used-overrun", out_of_bounds, error, success, "A card reads on",
     "a result depends on bytes that a bulk copy reads past the end of its buffer",
     "A card maps an allocation up to the next multiple of 512 bytes, so the copy does not fault, "
     "but what it reads there is undefined. Bytes that are read and never used are no error.",
     "make the tensor map's extents fit the buffer, or pad the buffer"},
    {"out-of-bounds/wrapped-offset", out_of_bounds, error, success, "C++: integer overflow",
     "an offset into a large buffer overflows 32 bits",
     "The access goes a multiple of 4 GiB from the place that was meant, and may still be inside "
     "the buffer. tcsim looks for this in launches that are given a buffer of more than 2 GiB: in "
     "every CTA of a small grid, and in the last cluster of a large one.",
     "convert the index to 64 bits before it is multiplied"},
    {"out-of-bounds/no-buffer", out_of_bounds, error, illegal_address, "A card faults",
     "an address is in no buffer",
     "The pointer is null, stale, cut to 32 bits, of the wrong state space, or more than 2 MiB "
     "outside its buffer.",
     "check how the pointer is computed, and the order of the launch's arguments"},
    {"out-of-bounds/shared", out_of_bounds, error, illegal_address,
     "A card faults, or reaches unused bytes", "an access is outside the CTA's shared memory",
     "A CTA has its static shared variables, and the dynamic bytes that the launch asks for.",
     "check the index, and the launch's shared_bytes"},
    {"out-of-bounds/shared-variable", out_of_bounds, error, success,
     "C++: an index must stay within its array",
     "an access goes past its shared variable, into another",
     "The address is computed from one __shared__ variable, but lies outside it. A card lets the "
     "access through, to whatever ptxas has put there.",
     "check the index, and the size of the array"},
    {"out-of-bounds/constant-variable", out_of_bounds, error, success,
     "C++: an index must stay within its array",
     "a load goes past its constant variable, into another",
     "The address is computed from one __constant__ variable, but lies outside it. A card gives "
     "whatever the linker has put there.",
     "check the index, and the size of the array"},
    {"out-of-bounds/heap-block", out_of_bounds, error, illegal_address,
     "A card faults, or reaches another block",
     "an access goes past the end of a block from malloc, or before its start",
     "Blocks that device code allocates are checked to the byte.",
     "check the index, and that malloc is given bytes and not elements"},
    {"out-of-bounds/freed-block", out_of_bounds, error, illegal_address,
     "CUDA C++ Programming Guide: Dynamic Global Memory Allocation",
     "an access goes to a block from malloc that has been freed",
     "The address is in the device's heap but in no live block. It may also be far outside a live "
     "one.",
     "free the block only after its last use by any thread, and check the index"},
    {"out-of-bounds/read-only", out_of_bounds, error, illegal_address, "A card faults",
     "a store goes to memory that is read-only",
     "Kernels cannot write to constant memory, to their parameters, or to a mapping that has only "
     "read access.",
     ""},
    {"out-of-bounds/descriptor", out_of_bounds, error, illegal_address,
     "PTX ISA: Matrix Descriptor Format",
     "a matrix descriptor leads outside the CTA's shared memory",
     "The start, the leading offset and the stride of a descriptor are in units of 16 bytes.", ""},
    {"out-of-bounds/tmem", out_of_bounds, error, illegal_address,
     "PTX ISA: Tensor Memory Allocation", "an access goes to TMEM columns that are not allocated",
     "The columns lie outside every tcgen05.alloc of the CTA, or have been freed.",
     "check the size of the allocation, and that it is freed only after its last use"},
    {"out-of-bounds/mbarrier", out_of_bounds, error, illegal_address, "PTX ISA: mbarrier",
     "an mbarrier must be in shared memory",
     "The generic address of an mbarrier is not in the window of shared memory.", ""},
    {"out-of-bounds/stack", out_of_bounds, error, illegal_address, "PTX ISA: alloca, stackrestore",
     "a thread's stack overflows, or is restored to a wrong place",
     "Calls and alloca need more local memory than a thread can have, or stackrestore is given a "
     "value that stacksave did not return in the same call.",
     ""},
    {"out-of-bounds/call-target", out_of_bounds, error, illegal_address, "PTX ISA: call",
     "an indirect call goes to an address that is not a function",
     "The function pointer is null or stale, or is the address of a host function.", ""},
    {"out-of-bounds/branch-target", out_of_bounds, error, illegal_address, "PTX ISA: brx.idx",
     "an indexed branch goes past the end of its list of labels",
     "The index of a brx.idx must be less than the number of its targets.", ""},
    {"out-of-bounds/library-argument", out_of_bounds, error, illegal_address,
     "A card faults, or reaches another buffer",
     "a library call is given a pointer or a size that leads outside its buffer",
     "The kernel that cuBLAS or cuRAND would launch accesses bytes that were not allocated.",
     "check the call's sizes and leading dimensions"},

    // Misalignment.
    {"misaligned/address", misaligned, error, misaligned_address, "PTX ISA: Addresses as Operands",
     "an address is not aligned to the size of its access",
     "Vector accesses need the alignment of the whole vector.",
     "check the base, the offset and the row stride"},
    {"misaligned/bulk-copy", misaligned, error, misaligned_address,
     "PTX ISA: cp.async.bulk, st.bulk",
     "the address or the size of a bulk operation is not aligned",
     "Bulk copies need multiples of 16 bytes, and st.bulk multiples of 8.", ""},
    {"misaligned/tensor-copy", misaligned, error, misaligned_address,
     "PTX ISA: cp.async.bulk.tensor", "the box of a tensor copy is not aligned",
     "A box starts on a multiple of 16 bytes, or of 128 padded elements. Some modes need the "
     "address and the strides aligned to 32 bytes.",
     ""},
    {"misaligned/tmem-shift", misaligned, error, misaligned_address, "PTX ISA: tcgen05.shift",
     "a tcgen05.shift starts at a lane that is not a multiple of 32",
     "A shift moves whole groups of 32 lanes.", ""},
    {"misaligned/tmem-column", misaligned, error, misaligned_address,
     "Faults on B200s: Triton's pull requests 6205 and 10321, CUTLASS's issue 2968, and "
     "FlashInfer's block-scaled GEMM",
     "an operand in TMEM starts at a column that is not aligned",
     "D, an A in TMEM and the destination of a tcgen05.cp need a multiple of 4 columns. Scales, "
     "the metadata of types of 8 bits or fewer, "
     "lookup tables, and both halves of a tcgen05.ld or st that packs 16-bit values need a "
     "multiple of 2. The ISA states only the rule for lookup tables.",
     "round the size of each region of TMEM up to 4 columns"},
    {"misaligned/bulk-prefetch-size", misaligned, warning, success,
     "PTX ISA: cp.async.bulk.prefetch", "the size of a bulk prefetch is not a multiple of 16",
     "A prefetch changes no memory, so the size cannot change a result.", ""},

    // Memory that was never written.
    {"uninitialized/never-written", uninitialized, error, success, "CUDA Runtime API: cudaMalloc",
     "a result depends on memory that was never written",
     "Fresh memory holds whatever was there before. Bytes that are read but masked off are no "
     "error.",
     "write it first, or mask off what is read from it"},
    {"uninitialized/register", uninitialized, error, success, "C++: indeterminate values",
     "a result depends on a register that was never written",
     "A register starts with whatever was there before. The usual cause is a sum or an accumulator "
     "that is never cleared, or a variable that only some threads assign.",
     "give the variable a first value; a wgmma may instead start with a scale-d of 0"},
    {"uninitialized/library-input", uninitialized, error, success, "CUDA Runtime API: cudaMalloc",
     "a library call reads memory that was never written",
     "An input of a library call has bytes that no kernel, copy or memset has written. PyTorch's "
     "operators pass such bytes on, until a number or a shape on the host depends on them.",
     "cudaMalloc and torch.empty do not clear memory"},
    {"uninitialized/copied-to-host", uninitialized, warning, success,
     "CUDA Runtime API: cudaMalloc", "memory that was never written is copied to the host",
     "The host gets arbitrary bytes on a card, and NaNs or huge integers here. That is harmless if "
     "it never uses them, as with padding.",
     "if the host uses these bytes, make the kernel write them, or clear the buffer first"},
    {"uninitialized/mbarrier", uninitialized, error, launch_failed, "PTX ISA: mbarrier.init",
     "an mbarrier is used, but has not been initialised",
     "No mbarrier.init has been made at the address.",
     "initialise it, then synchronise every CTA that uses it; or check the address"},
    {"uninitialized/invalidated-mbarrier", uninitialized, error, success, "PTX ISA: mbarrier.inval",
     "an mbarrier is used after mbarrier.inval",
     "On an H200 it goes on working, until its bytes are put to another use.",
     "invalidate it only after its last use, or initialise it again"},
    {"uninitialized/mbarrier-init-unordered", uninitialized, error, success,
     "PTX ISA: mbarrier.init", "an mbarrier may be used before it is initialised",
     "The initialisation came first in this run, but nothing makes it so.",
     "put a barrier after the initialisation"},

    // Divergence.
    {"divergence/missing-lanes", divergence, error, timeout,
     "PTX ISA: the .sync and .aligned modifiers",
     "part of a warp can never reach an instruction that it must run together",
     "The lanes that have arrived wait for the others for ever.",
     "make the condition around it the same in all of those lanes"},
    {"divergence/exited-lanes", divergence, error, success, "PTX ISA: the .aligned modifier",
     "an instruction that the whole warp must run is run after some lanes have exited",
     "A card goes on, and the registers of the absent lanes are undefined operands.",
     "keep all 32 lanes until after the instruction, and guard only their loads and stores"},
    {"divergence/member-mask", divergence, error, success, "PTX ISA: shfl.sync, vote.sync",
     "lanes run an instruction whose member mask leaves them out",
     "The result is undefined for a lane that is not in its own mask.",
     "the mask must have a bit for every lane that runs the instruction"},
    {"divergence/wmma-operand", divergence, error, success, "PTX ISA: wmma.load",
     "lanes give wmma different addresses or strides",
     "A matrix's address and stride are for the whole warp. On a card, each lane goes on with its "
     "own.",
     "every lane names the same matrix: compute the address from the warp's number, not the "
     "thread's"},
    {"divergence/partial-setmaxnreg", divergence, warning, success, "PTX ISA: setmaxnreg",
     "only some lanes of a warp execute setmaxnreg",
     "An H200 applies it to the whole warp. DeepGEMM runs it in one elected lane.",
     "let the whole warpgroup execute it"},
    {"divergence/operand", divergence, error, illegal_instruction,
     "PTX ISA: tcgen05.ld, tcgen05.alloc",
     "the lanes of a warp give different values for an operand that they share",
     "A TMEM address and a count of columns are for the whole warp.",
     "all threads of the warp must give the same value"},
    {"divergence/wgmma-descriptor", divergence, error, success, "PTX ISA: wgmma.mma_async",
     "the threads of a warpgroup give a wgmma different descriptors",
     "Each warp computes its own rows, but a descriptor names the whole matrix.",
     "a descriptor is for the whole matrix, and the same in every thread of the warpgroup"},
    {"divergence/wgmma-instruction", divergence, error, illegal_instruction,
     "PTX ISA: wgmma.mma_async", "the warps of a warpgroup execute different wgmma instructions",
     "The four warps must issue the same sequence of wgmma instructions.",
     "all four warps of a warpgroup must execute the same wgmma, with the same operands"},
    {"divergence/partial-warpgroup", divergence, error, illegal_instruction, "PTX ISA: Warpgroup",
     "wgmma needs a whole warpgroup, but the block ends inside this one",
     "A warpgroup is four consecutive warps, the first of which has a number that is a multiple of "
     "4.",
     "launch a multiple of 128 threads"},
    {"divergence/warpgroup", divergence, error, success, "PTX ISA: wgmma.mma_async, setmaxnreg",
     "the warps of a warpgroup do not execute the same instruction",
     "Some warps skip a wgmma, a commit or a setmaxnreg, or give setmaxnreg another count.",
     "all four warps of a warpgroup must execute the same instruction, with the same operands"},

    // The protocols of barriers and mbarriers.
    {"protocol/barrier-number", protocol, error, success, "PTX ISA: bar, barrier",
     "a barrier's number is above 15",
     "A CTA has barriers 0 to 15. A card goes on, and tcsim uses the low four bits of the number.",
     ""},
    {"protocol/barrier-operand", protocol, error, illegal_instruction, "PTX ISA: bar, barrier",
     "a barrier's count of threads is not a multiple of 32", "A barrier counts whole warps.", ""},
    {"protocol/barrier-counts-differ", protocol, error, success, "PTX ISA: bar, barrier",
     "warps expect different numbers of threads at one barrier",
     "Every warp that arrives in a phase must give the same count.", ""},
    {"protocol/barrier-pairing", protocol, error, success, "PTX ISA: bar, barrier",
     "a barrier's count can pair the wrong warps",
     "More warps can reach the barrier than its count, so which of them pass together depends on "
     "timing.",
     "the count must equal the number of threads that arrive or wait; give each group of warps "
     "that runs concurrently its own barrier"},
    {"protocol/cluster-arrives-twice", protocol, error, success, "PTX ISA: barrier.cluster",
     "a warp arrives at the cluster barrier twice with no wait between",
     "Each barrier.cluster.arrive must be followed by a wait before the next.", ""},
    {"protocol/mbarrier-count", protocol, error, success,
     "PTX ISA: Contents of the mbarrier object", "an mbarrier's count of arrivals is out of range",
     "An mbarrier expects from 1 to 2^20 - 1 arrivals, or to 511 with .layout::v1. An H200 keeps "
     "the low 20 bits of a count.",
     ""},
    {"protocol/mbarrier-layout", protocol, error, launch_failed,
     "PTX ISA: Report Mechanisms for Asynchronous Copy Operations",
     "a copy reports validity to an mbarrier that cannot hold a report",
     "Only an mbarrier with .layout::v1 has a report for each phase.",
     "initialise the mbarrier with mbarrier.init.layout::v1"},
    {"protocol/mbarrier-range", protocol, error, launch_failed,
     "PTX ISA: Contents of the mbarrier object", "an mbarrier's count of bytes is out of range",
     "An mbarrier counts at most 2^20 - 1 bytes.", ""},
    {"protocol/too-many-arrivals", protocol, error, launch_failed, "PTX ISA: mbarrier.arrive",
     "an arrival's count is more than its mbarrier still expects",
     "The count of pending arrivals would go below zero.",
     "check the count that it was initialised with, and that each thread waits before it arrives "
     "again"},
    {"protocol/arrivals-span-phases", protocol, error, success, "PTX ISA: mbarrier.arrive",
     "one instruction gives an mbarrier more arrivals than its phase expects",
     "The surplus lanes count for the next phase.",
     "every lane that runs the instruction arrives: elect one, or raise the count"},
    {"protocol/arrival-in-either-phase", protocol, error, success,
     "PTX ISA: Phase Completion of the mbarrier object",
     "an arrival may count for either of two phases, so the first can end early",
     "Nothing orders the arrival after the end of the previous phase.",
     "the mbarrier's count must equal the arrivals in one phase, and no thread may arrive twice in "
     "a phase"},
    {"protocol/bytes-in-either-phase", protocol, error, success,
     "PTX ISA: Phase Completion of the mbarrier object",
     "a copy's bytes may count for either of two phases, so the first can end early",
     "Nothing orders the copy after the end of the previous phase, so its bytes can take the place "
     "of that phase's own.",
     "count every copy's bytes in its phase's expect_tx, and wait for that phase before the next "
     "one's copies start"},
    {"protocol/surplus-bytes", protocol, error, success, "PTX ISA: mbarrier.expect_tx",
     "an mbarrier gets more bytes than it expects",
     "The kernel ends with bytes delivered that no expect_tx counted.",
     "count every copy's bytes in the phase's expect_tx"},
    {"protocol/surplus-bytes-hang", protocol, error, timeout, "PTX ISA: mbarrier.expect_tx",
     "a phase that is waited for gets more bytes than it expects",
     "Depending on the order in which the copies land, a card ends the phase early or never.",
     "the expect_tx count must equal the bytes of all the copies that signal this phase"},
    {"protocol/no-complete", protocol, error, success, "PTX ISA: mbarrier.arrive",
     "a .noComplete arrival completes a phase",
     "An arrival with .noComplete must leave at least one arrival pending.", ""},
    {"protocol/remote-mbarrier", protocol, error, illegal_instruction,
     "PTX ISA: mbarrier.arrive, mbarrier.test_wait",
     "an operation that must be local names another CTA's mbarrier",
     "A CTA can signal the mbarriers of its cluster, but can initialise and wait on only its own.",
     "another CTA's mbarrier takes only expect_tx, complete_tx, and arrivals whose destination is "
     "_"},
    {"protocol/mbarrier-overwritten", protocol, error, success,
     "PTX ISA: Lifecycle of the mbarrier object",
     "a store or a copy overwrites an mbarrier that is in use",
     "The usual cause is a tile that overlaps the barriers in shared memory.",
     "only mbarrier operations may touch it from its init until its inval; check the layout of "
     "shared memory"},
    {"protocol/mbarrier-reinitialized", protocol, error, success, "PTX ISA: mbarrier.init",
     "an mbarrier is initialised again while other threads may be using it",
     "Nothing orders the other threads' arrivals and waits before the new initialisation.",
     "synchronise its users, and invalidate it with mbarrier.inval first"},
    {"protocol/no-mbarrier-inval", protocol, warning, success, "PTX ISA: mbarrier.inval",
     "an idle mbarrier is overwritten or initialised again with no mbarrier.inval",
     "Every use of the mbarrier is over. CUTLASS and Triton reuse such bytes too.",
     "invalidate it with mbarrier.inval first"},
    {"protocol/inval-while-pending", protocol, warning, success, "PTX ISA: mbarrier.inval",
     "an mbarrier is invalidated while a tcgen05.commit's arrival is pending",
     "tcsim drops the arrival.", ""},
    {"protocol/arrival-count-zero", protocol, warning, success, "PTX ISA: mbarrier.arrive",
     "an arrival has a count of 0", "The arrival changes nothing.",
     "the ISA requires a count of at least 1"},
    {"protocol/wait-parity", protocol, warning, success, "PTX ISA: mbarrier.try_wait",
     "a wait is given a parity that is neither 0 nor 1", "Only the lowest bit is used.",
     "take the phase's number modulo 2"},
    {"protocol/wait-state", protocol, warning, success, "PTX ISA: mbarrier.try_wait",
     "a wait is given a state from neither the mbarrier's current phase nor the previous one",
     "A wait can tell only the current phase from the previous one.",
     "wait with the state of the thread's latest arrival, before the next phase can complete"},
    {"protocol/pending-count-state", protocol, warning, success, "PTX ISA: mbarrier.pending_count",
     "mbarrier.pending_count is given a state that no .noComplete arrival returned",
     "The ISA defines the count only for such a state.", ""},

    // The protocols of clusters and copies.
    {"protocol/peer-not-started", protocol, error, success,
     "CUDA C++ Programming Guide: Distributed Shared Memory",
     "an access reaches another CTA, which may not have started",
     "A CTA's shared memory exists only from its start.",
     "put a cluster barrier before the first access to another CTA's shared memory"},
    {"protocol/peer-exited", protocol, error, success,
     "CUDA C++ Programming Guide: Distributed Shared Memory",
     "an access reaches another CTA, which may have exited",
     "A CTA's shared memory exists only until its exit.",
     "keep every CTA alive until the others are done with it, as a cluster barrier at the end "
     "does"},
    {"protocol/exit-before-load", protocol, error, success, "PTX ISA: cp.async.bulk",
     "a CTA can exit while a copy to its shared memory is in flight",
     "The copy may land in the shared memory of the next CTA on that multiprocessor.",
     "wait for the copy before exiting"},
    {"protocol/multicast-mask", protocol, error, launch_failed, "PTX ISA: cp.async.bulk.tensor",
     "a multicast mask names a CTA that the cluster does not have",
     "Bit n of the mask stands for the CTA of rank n.", ""},
    {"protocol/mbarrier-of-other-cta", protocol, warning, success,
     "PTX ISA: cp.async.bulk, st.async", "a copy's mbarrier is not in the CTA of its destination",
     "An H200 signals the mbarrier at the same offset in the destination's CTA, whichever CTA the "
     "address names.",
     "map the barrier's address to the same CTA as the destination"},
    {"protocol/needs-cluster", protocol, error, illegal_instruction,
     "PTX ISA: st.async, tcgen05.mma",
     "an instruction needs a cluster that the launch does not have",
     "st.async and red.async need more than one CTA in the cluster, and cta_group::2 an even "
     "number.",
     "launch the kernel with a cluster of a suitable size"},
    {"protocol/copy-without-cluster", protocol, error, illegal_instruction, "A Hopper card faults",
     "a copy between CTAs has its own CTA as the destination", "The launch has no cluster.",
     "the ISA requires another CTA of the cluster"},
    {"protocol/source-size", protocol, error, success, "PTX ISA: cp.async",
     "a cp.async's source size is more than the bytes that it copies",
     "The result is undefined. A card goes on, and tcsim takes the size modulo the copy's.",
     "clamp the source size to the size of the copy"},
    {"protocol/copy-size", protocol, error, illegal_instruction, "PTX ISA: cp.async.bulk",
     "a copy's count of ignored bytes is out of range",
     ".ignore_oob leaves out at most 15 bytes at each end.", ""},
    {"protocol/tensor-copy", protocol, error, illegal_instruction, "PTX ISA: cp.async.bulk.tensor",
     "a tensor copy does not suit its tensor map",
     "The map is not valid, or the copy's mode, rank or coordinates are not allowed for it.", ""},
    {"protocol/tensor-map-space", protocol, error, illegal_instruction, "PTX ISA: Tensor-map",
     "a tensor map must be in global, constant or parameter memory",
     "A map that is copied to a local variable cannot be used.",
     "pass it as a const __grid_constant__ parameter"},
    {"protocol/exit-before-store", protocol, warning, success, "PTX ISA: cp.async.bulk.wait_group",
     "a CTA can exit while a TMA store still reads its shared memory",
     "Shipped kernels end in this way too.",
     "wait with cp.async.bulk.wait_group.read before exiting"},
    {"protocol/own-cta-as-peer", protocol, warning, success, "PTX ISA: cp.async.bulk, red.async",
     "an operation between CTAs has its own CTA as the destination",
     "In a cluster, Hopper carries the operation out.",
     "the ISA requires another CTA of the cluster"},
    {"protocol/copy-names-peer-as-cta", protocol, warning, success, "PTX ISA: cp.async.bulk",
     "a copy to .shared::cta has an address of another CTA", "An H200 copies to that other CTA.",
     "use .shared::cluster for an address that mapa gave"},
    {"protocol/cluster-address-as-cta", protocol, warning, success, "PTX ISA: Shared State Space",
     "a .shared::cta access has an address of another CTA, but goes to this CTA's memory",
     "An address of the cluster's first CTA reaches the accessing CTA's own memory.",
     "use .shared::cluster for an address that mapa gave"},
    {"protocol/shared-address-as-generic", protocol, warning, success, "PTX ISA: tcgen05.commit",
     "a shared address is given in place of a generic one",
     "tcsim takes the address as shared, which shipped kernels rely on.",
     "add .shared::cluster to the instruction"},

    // The protocols of the tensor cores.
    {"protocol/sparse-metadata", protocol, error, success, "PTX ISA: Sparse matrix storage",
     "sparse metadata has a value with no meaning", "The result of the MMA is undefined.",
     "every four bits hold two different indices, the lower first for .sp::ordered_metadata"},
    {"protocol/mma-operand", protocol, error, illegal_instruction,
     "PTX ISA: mma, tcgen05.mma, tcgen05.cp",
     "an operand or a descriptor field of a matrix instruction is not valid",
     "The finding names the field, such as a shape, a type, a swizzle or the selector of a scale.",
     ""},
    {"protocol/scales-of-b-differ", protocol, error, success,
     "PTX ISA: Block Scaling for tcgen05.mma",
     "the copies of B's scales differ between the quarters of TMEM",
     "Each quarter of the tensor core reads the scales in its own 32 lanes.",
     "scales must be duplicated in every quarter of the lanes, as tcgen05.cp's .32x128b.warpx4 "
     "does"},
    {"protocol/empty-collector", protocol, error, success, "PTX ISA: tcgen05.mma",
     "an MMA may take its operand from a collector buffer that holds no valid fill",
     "The tensor core may use the buffer in place of the operand's memory.",
     "::use and ::lastuse need an earlier ::fill of the same matrix; ::lastuse, ::discard and an "
     "MMA with no .collector empty the buffer"},
    {"protocol/mixed-cta-group", protocol, error, illegal_instruction, "PTX ISA: tcgen05.mma",
     "a kernel mixes cta_group::1 with cta_group::2", "The choice holds for the whole kernel.",
     "every tcgen05 instruction of a kernel must have the same cta_group"},
    {"protocol/pair-exited", protocol, error, illegal_instruction, "PTX ISA: CTA Pair",
     "the other CTA of the pair has exited",
     "An instruction with cta_group::2 uses the memories of both CTAs.",
     "keep both CTAs alive until the last instruction with cta_group::2 has been issued"},
    {"protocol/sparsity-descriptor", protocol, error, illegal_instruction, "PTX ISA: spcompress",
     "the descriptor of an spcompress is not valid",
     "Bits 0-1 choose the elements to keep, bits 2-4 give a type of the instruction's element "
     "size, and the rest are 0.",
     ""},
    {"protocol/tmem-allocation", protocol, error, illegal_instruction, "PTX ISA: tcgen05.alloc",
     "a tcgen05.alloc or dealloc is not valid",
     "A size is a power of two from 32 to 512 or, with .exclusive, any multiple of 32 that TMEM "
     "holds. It is the same in both CTAs of a pair. A CTA that has "
     "relinquished its permit cannot allocate.",
     ""},
    {"protocol/tmem-free", protocol, error, illegal_instruction, "PTX ISA: tcgen05.dealloc",
     "TMEM is freed that is not an allocation",
     "The address and the size must be those of one tcgen05.alloc.",
     "free each allocation once, with its own address and size"},
    {"protocol/tmem-lanes", protocol, error, illegal_instruction,
     "PTX ISA: Tensor Memory Access restrictions",
     "an instruction names TMEM lanes that it cannot reach",
     "A warp's loads and stores reach only its own quarter of the 128 lanes.", ""},
    {"protocol/setmaxnreg-direction", protocol, error, illegal_instruction, "PTX ISA: setmaxnreg",
     "setmaxnreg.inc lowers the count of registers, or .dec raises it",
     "The count is compared with the warp's current one.", ""},
    {"protocol/no-wgmma-fence", protocol, warning, success, "PTX ISA: wgmma.fence",
     "a warp's first wgmma has no wgmma.fence before it",
     "The fence orders earlier writes of the accumulators before the wgmma.",
     "add a wgmma.fence; ptxas inserts one, but may then run the wgmmas one at a time"},
    {"protocol/reserved-bits", protocol, warning, success, "PTX ISA: Matrix Descriptors",
     "a descriptor sets a reserved bit",
     "tcsim ignores the bit. The usual cause is a field that overflows.",
     "mask each field to its width before it is shifted into place"},
    {"protocol/descriptor-fixed-field", protocol, warning, success, "PTX ISA: Matrix Descriptors",
     "bits 46-48 of a tcgen05 matrix descriptor are 0, as in a wgmma descriptor",
     "tcsim reads the descriptor as if they were 1, which all of Mosaic GPU's kernels rely on.",
     "set bit 46"},
    {"protocol/scales-of-a-differ", protocol, warning, success,
     "PTX ISA: Block Scaling for tcgen05.mma",
     "the copies of A's scales differ between the quarters of TMEM",
     "Each quarter of the tensor core reads only the scales of its own rows, but the ISA asks for "
     "all the copies.",
     "scales must be duplicated in every quarter of the lanes, as tcgen05.cp's .32x128b.warpx4 "
     "does"},
    {"protocol/collector-address", protocol, warning, success, "PTX ISA: tcgen05.mma",
     "an MMA may take its operand from a collector buffer that was filled from another address",
     "The result is right only if both addresses hold the same matrix.",
     "::use and ::lastuse need an earlier ::fill of the same matrix"},
    {"protocol/tmem-lane-of-peer", protocol, warning, success, "PTX ISA: Tensor Memory Addressing",
     "the second CTA of a pair adds 128 to a TMEM lane",
     "Each CTA has lanes 0 to 127. tcsim ignores the 128, which published kernels rely on.",
     "give lanes from 0 to 127 in both CTAs"},
    {"protocol/tmem-lane-zero", protocol, warning, success,
     "PTX ISA: Tensor Memory Access restrictions",
     "a TMEM address names the first warp's lanes, but the access goes to this warp's lanes",
     "tcsim takes the lane within the warp's own quarter, which shipped kernels rely on.",
     "the lane field, from bit 16, is 32 times the warp's number in its warpgroup"},
    {"protocol/tmem-allocation-grows", protocol, warning, success, "PTX ISA: tcgen05.alloc",
     "a CTA allocates more columns of TMEM than it did the time before",
     "tcsim makes the allocation if there is room.",
     "the size should not increase from one allocation to the next: allocate the largest first"},
    {"protocol/pair-relinquish", protocol, warning, success,
     "PTX ISA: tcgen05.relinquish_alloc_permit",
     "only one CTA of the pair relinquishes its permit to allocate TMEM",
     "The ISA makes the instruction collective over the pair.",
     "with cta_group::2, one warp of each CTA must execute tcgen05.relinquish_alloc_permit"},
    {"protocol/unknown-register-count", protocol, warning, success, "PTX ISA: setmaxnreg",
     "the kernel's register count is unknown, so setmaxnreg is not checked against the CTA's pool",
     "The kernel has no directive that limits its registers.",
     "ptxas ignores setmaxnreg unless the kernel has __launch_bounds__(threads, ctas) or "
     "__maxnreg__, or is built with -maxrregcount"},
    {"protocol/setmaxnreg-unsynchronized", protocol, warning, success, "PTX ISA: setmaxnreg",
     "a warp reaches a setmaxnreg before the rest of its warpgroup has executed the previous one",
     "The ISA asks for the warpgroup to synchronise between two setmaxnreg instructions.",
     "synchronise the warpgroup between the two"},

    // Calls and launches.
    {"protocol/call-signature", protocol, error, illegal_instruction, "PTX ISA: call",
     "an indirect call does not match the parameters of its callee",
     "The function pointer was cast to another type.", ""},
    {"protocol/invalid-free", protocol, error, launch_failed,
     "CUDA C++ Programming Guide: Dynamic Global Memory Allocation",
     "free is given a pointer that malloc did not return, or that is already freed",
     "Device code can free only the blocks that device code allocated.", ""},
    {"protocol/refused-launch", protocol, warning, success, "A card refuses the launch",
     "a launch is refused",
     "The grid, the block, the cluster or the shared memory is more than the kernel can have. The "
     "program reads the status, and so may handle it.",
     ""},
    {"protocol/unread-refusal", protocol, error, success, "A card refuses the launch",
     "a launch is refused, and the program never reads that status",
     "A launch with <<<...>>> returns no status, so the program goes on as if the kernel had run.",
     "check cudaGetLastError() after the launch"},

    // Leaks.
    {"leak/tmem", leak, error, success, "PTX ISA: tcgen05.dealloc",
     "a CTA exits with TMEM still allocated", "A kernel must free all of its TMEM.",
     "free them with tcgen05.dealloc"},

    // Layouts.
    {"layout/operand", layout, warning, success, "PTX ISA: Matrix Fragments, Shared Memory Layout",
     "an MMA gets the wrong elements",
     "The elements that reach an MMA do not pair up as those of a matrix product. `tcsim explain` "
     "shows the product that the kernel computes.",
     ""},
    {"layout/output", layout, warning, success, "PTX ISA: Matrix Fragments",
     "results are stored in the wrong places",
     "The accumulators do not reach global memory as a regular matrix. `tcsim explain` shows where "
     "they go.",
     ""},
    {"layout/unused", layout, warning, success, "tcsim", "fetched data is never multiplied",
     "Rows, columns or values of k are copied to shared memory, no MMA reads them, and the outputs "
     "that they belong to go without them.",
     "check the bounds of the loops over the tile"},
    {"layout/dropped-sum", layout, warning, success, "tcsim", "a part of a sum is dropped",
     "MMAs compute a part of an output's sum over k, and its accumulator is then cleared, or is "
     "never added to the rest.",
     ""},
    {"layout/joined-sums", layout, warning, success, "tcsim",
     "one accumulator takes the sums of two output tiles",
     "MMAs add the products of other rows or columns to an accumulator, and the outputs of those "
     "rows or columns get the joined sum, or no result.",
     ""},
    {"layout/declared", layout, error, success, "tcsim",
     "the kernel does not compute the declared product",
     "An output gets other elements than `--expect` declares. The finding names the first.", ""},

    // Traps.
    {"trap/assertion", trap, error, assertion, "CUDA C++ Programming Guide: Assertion",
     "an assertion fails", "The finding quotes the condition and names the thread.", ""},
    {"trap/abort", trap, error, launch_failed, "PTX ISA: trap", "a thread aborts the kernel",
     "The kernel executes trap, as __trap() does.", ""},

    // Legal code that ptxas compiles wrongly.
    {"compiler/fp8-shared-sum", compiler, warning, success, "An H200, with ptxas 13.0.88",
     "ptxas miscompiles an fp8 mma whose second register of C is its first register of D",
     "From Hopper on, except on sm_120, ptxas builds an fp8 mma.sync with f16 sums from several "
     "instructions. The first overwrites the register before the next has read it, so half of the "
     "sums are wrong on a card. tcsim gives the result that the ISA defines.",
     "give each half of C the register of the same half of D"},
    {"compiler/cp-async-cache-hint", compiler, warning, success, "An H100, with ptxas 13.0.88",
     "ptxas 12.8 to 13.0 may compile a cp.async with a cache hint into an illegal instruction",
     "From Hopper on, this happens where ptxas keeps a part of the shared address in a uniform "
     "register, which the PTX does not show. The launch then fails on a card with status 715. "
     "tcsim "
     "warns in kernels that have an MMA, and carries the copy out.",
     "remove .L2::cache_hint, or assemble with ptxas 13.5"},

    // Notes.
    {"no-launch", protocol, note, success, "tcsim", "no kernel ran",
     "The program ended without launching a kernel, so nothing was checked. A test that skips "
     "itself does this, and so does a framework that falls back to the CPU.",
     "check that the program uses the GPU, or pass --allow no-launch"},
    {"unfinished", protocol, note, success, "tcsim", "a launch was not checked to its end",
     "A process was killed, or called _exit or exec, in the middle of a launch.",
     "let the process finish its work"},
    {"left-running", protocol, note, success, "tcsim",
     "a process that uses CUDA outlived the program, and was stopped",
     "The process ran no work for 10 seconds after the program had ended. Any kernel that it would "
     "have launched later was not checked.",
     "make the program wait for its children"},
    {"step-limit", deadlock, note, success, "tcsim",
     "the kernel is still running after its budget of steps",
     "A cluster has run for --max-steps warp instructions. tcsim could not prove that it hangs, so "
     "the kernel may only be long.",
     "if it is long and not endless, raise --max-steps"},
    {"printf-limit", deadlock, note, success, "tcsim",
     "the kernel is still printing after 64 MiB of output",
     "A card's printf buffer holds far less, and drops the rest.",
     "if the printf is not in an endless loop, print from fewer threads"},
    {"unproved", layout, note, success, "tcsim", "a declared product could not be checked",
     "`--expect` declares a product that no kernel was seen to store, or whose arrays have sizes "
     "that tcsim cannot tell.",
     "see what `tcsim explain` finds; give the sizes, as in `for k < 256`"},
    {"history-limit", race, note, success, "tcsim",
     "some accesses were not checked for races, for want of memory",
     "The launch needed more history than tcsim keeps. The note says which accesses were left out.",
     "test with a smaller input"},
    {"function-limit", uninitialized, note, success, "tcsim",
     "a function is too large to be searched for registers that were never written",
     "The search needs a bit for each register in each basic block, and takes at most 2^32 bits. "
     "All other checks still ran.",
     "unroll or inline less, or pass --allow function-limit"},
    {"skipped-checks", race, note, success, "tcsim", "a kernel ran with no checks",
     "The kernel's name matches a pattern of --skip-checks, which also allows this note.", ""},
    {"took-turns", race, note, success, "tcsim",
     "a kernel took turns with other work, and was not fully checked",
     "The kernel waited for another kernel or for the host, so it could not be run again. It "
     "cannot be captured, and if it reads memory that was never written, tcsim cannot tell whether "
     "the value matters.",
     ""},
};

}  // namespace tcsim::sim::table
