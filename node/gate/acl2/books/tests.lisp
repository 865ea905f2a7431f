; The model of node/gate/closures.py and policy.py: what a test says of a request.
;
; A test is the policy's own form, but that a fact is written (FACT "name" TYPE), a constant is quoted, and a
; domain is the list of titles that leads to it from the top. So an ancestor is a list that another begins with.

(in-package "ACL2")
(include-book "values")

;; A request is (FACTS ROLES USE). Its facts are an alist, with "action" and "principal" among them.

(defund carries (name request) (consp (assoc-equal name (nth 0 request))))
(defund given (name request) (cdr (assoc-equal name (nth 0 request))))
(defund claims-role (role request) (among role (nth 1 request)))

(defund read-fact (fact request)
  (let ((name (nth 1 fact)) (type (nth 2 fact)))
    (if (and (carries name request) (well-typed type (given name request)))
        (given name request)
      :error)))

(defund compare-with-patterns (test request)
  (let ((value (read-fact (nth 1 test) request)))
    (if (equal value :error) :error (fits-any (car test) (nth 2 (nth 1 test)) (cddr test) value))))

;; The vocabulary is all of a policy but its rules. Links are alists, in which a key may be repeated.

(defund domains (vocabulary) (cadr (assoc-keyword :domains vocabulary)))     ; (DOMAIN SELECTOR...) each
(defund optional (vocabulary) (cadr (assoc-keyword :optional vocabulary)))   ; facts that selectors can do without
(defund roles (vocabulary) (cadr (assoc-keyword :roles vocabulary)))
(defund holders (vocabulary) (cadr (assoc-keyword :holders vocabulary)))     ; links from a role to a principal
(defund members (vocabulary) (cadr (assoc-keyword :members vocabulary)))     ; from a group to a principal
(defund includes (vocabulary) (cadr (assoc-keyword :includes vocabulary)))   ; from a group to a name
(defund relations (vocabulary) (cadr (assoc-keyword :relations vocabulary))) ; (NAME LINK...) each

(defun targets (sources links)
  (cond ((atom links) nil)
        ((among (caar links) sources) (cons (cdar links) (targets sources (cdr links))))
        (t (targets sources (cdr links)))))

(defun other-links (sources links)
  (cond ((atom links) nil)
        ((among (caar links) sources) (other-links sources (cdr links)))
        (t (cons (car links) (other-links sources (cdr links))))))

; All to which a chain of one or more links leads. Each link is followed once, so cycles do no harm.
(defun reached (sources links)
  (declare (xargs :measure (len links)))
  (let ((next (targets sources links)) (left (other-links sources links)))
    (and (< (len left) (len links)) (append next (reached next left)))))

(defun is-any (names request vocabulary)
  (and (consp names)
       (let ((name (car names)) (principal (given "principal" request)))
         (or (cond ((among name '("owner" "system" "stranger" "agent" "peer")) (equal (kind-of principal) name))
                   ((among name (roles vocabulary))
                    (or (claims-role name request) (among principal (targets (list name) (holders vocabulary)))))
                   (t (among principal (targets (list name) (members vocabulary)))))
             (is-any (cdr names) request vocabulary)))))

(defund is (name request vocabulary)
  (is-any (cons name (reached (list name) (includes vocabulary))) request vocabulary))

;; Domains

(defun selectors-below (domain domains)
  (cond ((atom domains) nil)
        ((begins domain (caar domains)) (append (cdar domains) (selectors-below domain (cdr domains))))
        (t (selectors-below domain (cdr domains)))))

(defun selected (selectors request)
  (and (consp selectors)
       (or (equal (compare-with-patterns (car selectors) request) t) (selected (cdr selectors) request))))

(defund within (domain request vocabulary)
  (or (atom domain) (selected (selectors-below domain (domains vocabulary)) request)))

(defun all-read (facts optional request)
  (or (atom facts)
      (and (or (and (among (nth 1 (car facts)) optional) (not (carries (nth 1 (car facts)) request)))
               (not (equal (read-fact (car facts) request) :error)))
           (all-read (cdr facts) optional request))))

; The gate can tell who asks, and in which domains the request falls.
(defund readable (request vocabulary)
  (all-read (list* '(fact "action" :action)
                   '(fact "principal" :principal)
                   (remove-duplicates-equal (strip-cadrs (selectors-below nil (domains vocabulary)))))
            (optional vocabulary)
            request))

;; Tests

(defmacro branch (test if-true if-false)
  `(let ((outcome ,test)) (cond ((equal outcome t) ,if-true) ((equal outcome nil) ,if-false) (t :error))))

(defund compare (operator left right)
  (if (or (equal left :error) (equal right :error))
      :error
    (case operator
      ((= iff) (equal left right))
      (/= (not (equal left right)))
      (< (< left right))
      (<= (<= left right))
      (> (> left right))
      (>= (>= left right))
      (t :error))))

; The value of a form, or :ERROR. It is read from left to right, and only until its value is known.
(defund value-of (form request vocabulary)
  (if (atom form)
      :error
    (let ((head (car form)) (left (cadr form)) (right (caddr form)))
      (case head
        (quote left)
        (fact (read-fact form request))
        (carries (carries (nth 1 left) request))
        (is (is left request vocabulary))
        (within (within left request vocabulary))
        ((one-of matches under starts has-segment has-word) (compare-with-patterns form request))
        (related (let ((source (value-of right request vocabulary))
                       (target (value-of (cadddr form) request vocabulary)))
                   (if (or (equal source :error) (equal target :error))
                       :error
                     (among target (reached (list source) (cdr (assoc-equal left (relations vocabulary))))))))
        (not (branch (value-of left request vocabulary) nil t))
        (implies (branch (value-of left request vocabulary) (value-of right request vocabulary) t))
        (and (or (atom (cdr form))
                 (branch (value-of left request vocabulary)
                         (value-of (cons 'and (cddr form)) request vocabulary)
                         nil)))
        (or (and (consp (cdr form))
                 (branch (value-of left request vocabulary)
                         t
                         (value-of (cons 'or (cddr form)) request vocabulary))))
        (t (compare head (value-of left request vocabulary) (value-of right request vocabulary)))))))

(defund truth (test request vocabulary)
  (branch (value-of test request vocabulary) t nil))
